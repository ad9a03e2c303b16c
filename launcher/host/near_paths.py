"""Finds the existing path that a missing one was meant to be."""

import os
from itertools import islice
from pathlib import Path

from ...triage.core.near_misses import closest
from .small_files import exists

_MOST_ENTRIES = 5000
_SIMILARITY = 0.75


def nearest_path(folder: str, text: str) -> str | None:
    """Corrects each misspelt part of a path, which is relative to the folder if it is relative."""
    parts: list[str] = []
    for part in text.split("/"):
        parent = Path(folder, os.path.expanduser("/".join([*parts, ""])))  # noqa: PTH111 (never raises)
        if part in {"", "~"} or exists(parent / part):
            parts.append(part)
        elif meant := closest(part, _entries(parent), _SIMILARITY):
            parts.append(meant)
        else:
            return None
    corrected = "/".join(parts)
    return corrected if corrected != text else None


def _entries(folder: Path) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            return [entry.name for entry in islice(entries, _MOST_ENTRIES)]
    except (OSError, ValueError):
        return []
