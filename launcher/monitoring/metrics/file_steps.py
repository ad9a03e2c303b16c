"""Notices that a run's metric files grow, which is all that some runs show of their steps."""

import time
from contextlib import suppress
from pathlib import Path

from ....triage.core.errors import UserError
from ...host.appended_lines import tail
from ...runs.record import Run
from ..log_steps import News, not_finite_in
from .file_search import written_files

_SOONEST_SEARCH_SECONDS = 2
_SEARCH_SHARE = 0.001  # of the time, since a search may walk hundreds of folders on a network disk
_LATEST_SEARCH_SECONDS = 120
_MOST_FILES = 20
_MOST_BYTES = 1 << 14


class FileSteps:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._sizes: dict[Path, int] = {}
        self._search_at = 0.0

    @property
    def has_files(self) -> bool:
        return bool(self._sizes)

    def read(self) -> News:
        if time.monotonic() >= self._search_at:
            self._search()
        has_grown, not_finite = False, frozenset[str]()
        for path, before in self._sizes.items():
            size = self._sizes[path] = _size(path)
            if size > before:
                has_grown = True
                new = tail(path, min(size - before, _MOST_BYTES))
                not_finite |= not_finite_in(new.decode(errors="replace"))
        return News(has_grown, not_finite)

    def _search(self) -> None:
        began = time.monotonic()
        with suppress(OSError, UserError):
            paths = list(written_files(Run.load(self._folder)))[:_MOST_FILES]
            self._sizes = {path: self._sizes.get(path) or _size(path) for path in paths}
        now = time.monotonic()
        pause = max(_SOONEST_SEARCH_SECONDS, (now - began) / _SEARCH_SHARE)
        self._search_at = now + min(pause, _LATEST_SEARCH_SECONDS)


def _size(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_size
    return 0
