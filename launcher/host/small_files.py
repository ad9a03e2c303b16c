"""Reads a file that should be small, wherever a stranger's settings point."""

import os
from contextlib import suppress
from pathlib import Path

_MOST_BYTES = 1 << 22


def read_small(path: Path) -> str:
    """Returns the text, or nothing if it is unreadable or not a plain file: a pipe would block."""
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(_MOST_BYTES).decode("utf-8-sig", errors="replace")
    return ""


def exists(path: Path) -> bool:
    """Returns whether the path exists. Unlike Path.exists, it never raises."""
    return os.path.exists(path)  # noqa: PTH110


def stamp(path: Path) -> int | None:
    """Returns when the path last changed, or None if it does not exist."""
    with suppress(OSError, ValueError):
        return path.stat().st_mtime_ns
    return None
