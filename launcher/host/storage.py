"""Finds Trainmedic's data folder, and writes and reads records."""

import io
import json
import os
import tempfile
from collections.abc import Generator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from platformdirs import user_data_path

from ...triage.core.errors import UserError

FORMAT = 1
PARALLEL_WRITES = 8  # each record waits for the disk, which serves several at once


def home_path() -> Path:
    """Returns the data folder for reading. It may not exist."""
    chosen = os.environ.get("TRAINMEDIC_HOME")
    return Path(chosen).expanduser().absolute() if chosen else user_data_path("trainmedic")


def home() -> Path:
    folder = home_path()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"Cannot use {folder} for Trainmedic's data: {error.strerror}.") from None
    return folder


def modified(path: Path) -> int:
    """Returns when a file or a folder last changed, or 0 if it is not there."""
    with suppress(OSError):
        return path.stat().st_mtime_ns
    return 0


@contextmanager
def file_lock(path: Path) -> Generator[None]:
    """Waits for the lock, which holds across the hosts of a shared folder."""
    import fcntl  # not on Windows, where runs are only listed

    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def write_record(path: Path, fields: dict[str, Any]) -> None:
    """Readers see the old record or the new one, whenever the writer dies."""
    descriptor, temporary = tempfile.mkstemp(prefix=f".{path.name}.", dir=path.parent)
    try:
        with os.fdopen(descriptor, "w", encoding="utf-8") as file:
            # An indent would make it use the slow encoder.
            file.write(json.dumps({"format": FORMAT, **fields}, separators=(",\n", ": ")))
            file.flush()
            os.fsync(descriptor)
        Path(temporary).replace(path)
    finally:
        Path(temporary).unlink(missing_ok=True)


def read_record(path: Path | str) -> dict[str, Any]:
    try:
        with io.FileIO(path) as file:  # a listing reads thousands, and pathlib doubles the cost
            record = json.loads(file.readall())
        is_newer = record["format"] > FORMAT
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError):
        raise UserError(f"{path} is damaged.") from None
    if is_newer:
        raise UserError(f"{path} was written by a newer Trainmedic. Upgrade to open it.")
    return record
