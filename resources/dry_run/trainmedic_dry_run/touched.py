"""Keeps track of the files that the program reads and writes."""

from __future__ import annotations

import os
import re
import sys
from pathlib import Path
from typing import Any

_MOST_FILES = 5000
_NOT_THE_USERS = re.compile(
    r"^/(?:proc|sys|dev|etc)/|/(?:site|dist)-packages/|/lib/python3|\.pyc$|/trainmedic_dry_run/"
)
_DENIED = re.compile(r"Permission denied|Operation not permitted|Invalid cross-device link")
_ABSENT = re.compile(r"No such file|does not exist|cannot be opened|unable to open")

shadowed: set[str] = set()  # paths whose content is in the scratch folder
_opened: set[str] = set()


def watch_reads() -> None:
    sys.addaudithook(_note_open)


def _note_open(event: str, details: tuple[Any, ...]) -> None:
    if event == "open" and isinstance(details[0], str) and not _NOT_THE_USERS.search(details[0]):
        _opened.add(os.path.abspath(details[0]))  # noqa: PTH100 (a hot path)


def files_read() -> list[str]:
    """Returns the user's files that the result depends on."""
    # A lazy module would import something when asked for an attribute.
    specs = (
        getattr(module, "__dict__", {}).get("__spec__") for module in list(sys.modules.values())
    )
    origins = (getattr(spec, "origin", None) for spec in specs)
    files = _opened.union(name for name in origins if isinstance(name, str) and name[:1] == "/")
    return sorted(name for name in files if not _NOT_THE_USERS.search(name))[:_MOST_FILES]


def is_refused_write(error: BaseException) -> bool:
    """Returns whether the error comes from keeping writes in the scratch folder."""
    message = f"{error} {error.__cause__ or ''}"
    if _DENIED.search(message):
        name = getattr(error, "filename", None)
        is_unreadable = (
            isinstance(name, str) and Path(name).exists() and not os.access(name, os.R_OK)
        )
        return not is_unreadable
    if not _ABSENT.search(message):
        return False
    # Python code finds what is shadowed, and gives a file's name. Native code does neither.
    is_native = not getattr(error, "filename", None)
    names = [Path(path).name for path in shadowed]
    is_about_one = "(os error 2)" in message or any(name in message for name in names)
    return is_native and bool(names) and is_about_one
