"""Writes a change to a user's file as a patch, for `git apply`."""

import difflib
import os
import re
from pathlib import Path

from .small_files import exists

_BYTE_ORDER_MARK = "\ufeff"


def checkout_top(file: Path) -> str:
    """Returns the top folder of the checkout that holds a file, or else the file's own folder."""
    parents = file.absolute().parents
    tops = (
        top
        for top in parents
        if any(exists(top / name) for name in (".git", "setup.py", "pyproject.toml"))
    )
    return str(next(tops, parents[0]))


def patch(file: Path, old: str, new: str) -> str:
    """Returns the patch. The new text gets the old one's line ends and byte-order mark."""
    if "\r\n" in old:
        new = new.replace("\n", "\r\n")
    if old.startswith(_BYTE_ORDER_MARK):
        new = _BYTE_ORDER_MARK + new
    name = os.path.relpath(file, checkout_top(file))
    before, after = (re.findall(r"[^\n]*\n|[^\n]+", side) for side in (old, new))
    lines = difflib.unified_diff(before, after, f"a/{name}", f"b/{name}")
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )
