"""Keeps results that are slow to make in the data folder. Losing one only costs time."""

import hashlib
import os
import tempfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ...triage.core.errors import UserError
from .app_log import logged
from .storage import FORMAT, home, home_path

_FOLDER = "cache"


def cached(name: str, inputs: bytes, make: Callable[[], bytes]) -> bytes:
    """Returns the stored result for these inputs, or makes and stores it.

    Each name has one file, so the cache does not grow as the inputs change.
    """
    path, key = home_path() / _FOLDER / f"{name}.bin", hashlib.sha256(inputs).hexdigest()
    with suppress(OSError):
        header, _, stored = path.read_bytes().partition(b"\n")
        if header == _header(key, stored):
            return stored
    result = make()
    with logged(f"keep {path.name} in the cache", OSError, UserError):
        (home() / _FOLDER).mkdir(exist_ok=True)
        _replace(path, b"\n".join([_header(key, result), result]))
    return result


def _header(key: str, result: bytes) -> bytes:
    return f"format={FORMAT} inputs={key} crc32={zlib.crc32(result)}".encode()


def _replace(path: Path, data: bytes) -> None:
    """Does not wait for the disk, since the checksum shows a file that a power cut damaged."""
    descriptor, temporary = tempfile.mkstemp(prefix=f".{path.name}.", dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
        Path(temporary).replace(path)
    finally:
        Path(temporary).unlink(missing_ok=True)
