"""Finds the files that a pattern such as `data/*.json` stands for, with bounded work."""

import os
import re
from contextlib import suppress
from itertools import islice

from .effort import FOLDER_ENTRY, SYSTEM_CALL, Effort
from .globs import MOST_WORDS, has_wildcard, matcher
from .unknowns import Undecidable

_MOST_ENTRIES = 50_000


def matching_files(pattern: str, folder: str, effort: Effort) -> list[str]:
    """Returns them as the pattern spells them. It raises Undecidable where they are too many."""
    paths = [""]
    for part in re.split(r"(/+)", pattern):
        if has_wildcard(part):
            paths = _narrowed(paths, part, folder, effort)
        else:
            paths = [path + part for path in paths]
            effort.handle(paths)
    effort.spend(len(paths) * SYSTEM_CALL)
    return sorted(path for path in paths if os.path.lexists(os.path.join(folder, path)))  # noqa: PTH118 (keeps a last slash)


def _narrowed(parents: list[str], pattern: str, folder: str, effort: Effort) -> list[str]:
    found: list[str] = []
    fits = matcher(pattern, effort)
    for parent in parents:
        names = _names(os.path.join(folder, parent), effort)  # noqa: PTH118
        shown = (name for name in names if name[0] != "." or pattern.startswith("."))
        found += [parent + name for name in shown if fits(name)]
        if len(found) > MOST_WORDS:
            raise Undecidable(pattern)
    return found


def _names(folder: str, effort: Effort) -> list[str]:
    names: list[str] = []
    with suppress(OSError, ValueError), os.scandir(folder) as entries:
        names = [entry.name for entry in islice(entries, _MOST_ENTRIES + 1)]
    effort.spend(SYSTEM_CALL + len(names) * FOLDER_ENTRY)
    if len(names) > _MOST_ENTRIES:
        raise Undecidable(folder)
    return names
