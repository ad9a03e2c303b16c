"""Writes a change to a user's file as a patch, for `git apply`."""

import difflib
import os
import re
from pathlib import Path

from ...triage.core.secrets import Masker
from .git_delta import binary_patch
from .hunks import without_secret_context
from .small_files import exists

# Starts each line that only shows a change, which then follows in binary form. git skips them.
_PREVIEW = "# "
_BINARY_PATCH = re.compile(r"^diff --git .*\nindex .*\nGIT binary patch\n(?:.+\n)+\n", re.MULTILINE)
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
    """Returns a patch that holds no secret, so that it can be shown, stored and still applied.

    The new text gets the old one's line ends and byte-order mark.
    """
    if "\r\n" in old:
        new = new.replace("\n", "\r\n")
    if old.startswith(_BYTE_ORDER_MARK):
        new = _BYTE_ORDER_MARK + new
    mask, diff = Masker(), _diff(os.path.relpath(file, checkout_top(file)), old, new)
    trimmed = without_secret_context(diff, mask)
    if not trimmed.lost_an_end and not mask.find(trimmed.diff):
        return trimmed.diff
    preview = "".join(f"{_PREVIEW}{line}\n" for line in mask(diff).split("\n")[:-1])
    # git reads the names in its own form from the top of the repository, wherever it is run.
    tops = (top for top in file.absolute().parents if exists(top / ".git"))
    name = os.path.relpath(file, next(tops, checkout_top(file)))
    return preview + binary_patch(name, old, new, mask)


def readable(patch: str) -> str:
    """Returns patches for reading only, with each binary one's preview in its place."""
    return re.sub(rf"(?m)^{_PREVIEW}", "", _BINARY_PATCH.sub("", patch))


def _diff(name: str, old: str, new: str) -> str:
    before, after = (re.findall(r"[^\n]*\n|[^\n]+", side) for side in (old, new))
    lines = difflib.unified_diff(before, after, f"a/{name}", f"b/{name}")
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )
