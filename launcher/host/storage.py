"""Finds Trainmedic's data folder, and writes and reads records."""

import io
import json
import os
import tempfile
from pathlib import Path
from typing import Any

from platformdirs import user_data_path

from ...triage.core.errors import UserError

FORMAT = 1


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


def write_record(path: Path, fields: dict[str, Any]) -> None:
    """Readers see the old record or the new one, whenever the writer dies."""
    descriptor, temporary = tempfile.mkstemp(prefix=f".{path.name}.", dir=path.parent)
    try:
        with os.fdopen(descriptor, "w", encoding="utf-8") as file:
            json.dump({"format": FORMAT, **fields}, file, indent=1)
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
