"""Writes records into the run's folder, and keeps their number and size small."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

FORMAT = 1

_MOST_BYTES = 128 * 1024
_MOST_FILES_PER_PROCESS = 16
_MOST_FILES = 256


class Store:
    """Holds one process's files."""

    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)
        self._prefix = f"{os.getpid()}-{os.urandom(4).hex()}"  # another host may have this pid too
        self._files: dict[object, Path] = {}  # the oldest first
        self._written = 0

    def has(self, slot: object) -> bool:
        return slot in self._files

    def write(self, slot: object, record: dict[str, Any]) -> None:
        """Replaces what was written under that slot."""
        content = _encoded({"format": FORMAT, **record})
        self._folder.mkdir(mode=0o700, exist_ok=True)  # no parents: the run may be deleted
        self._written += 1
        path = self._folder / f"{self._prefix}-{self._written}.json"
        draft = path.with_suffix(".tmp")
        if slot in self._files:
            _remove(self._files.pop(slot))
        try:
            draft.touch(mode=0o600)
            draft.write_bytes(content)
            draft.replace(path)
        finally:
            _remove(draft)
        self._files[slot] = path
        if len(self._files) > _MOST_FILES_PER_PROCESS:
            _remove(self._files.pop(next(iter(self._files))))
        paths = list(self._folder.iterdir())
        if len(paths) > _MOST_FILES:
            for oldest in sorted(paths, key=_modified)[:-_MOST_FILES]:
                _remove(oldest)


def _encoded(record: dict[str, Any]) -> bytes:
    """Leaves out the variables that are furthest from the failing lines, until it fits."""
    frames = [frame for crash in record["crashes"] for frame in crash["frames"]]
    while len(content := json.dumps(record, separators=(",", ":")).encode()) > _MOST_BYTES:
        most = max(len(frame.get("variables", ())) for frame in frames)
        if most:
            for frame in frames:
                del frame.get("variables", [])[most // 2 :]
        else:
            record["crashes"].pop()
    return content


def _modified(path: Path) -> float:
    with suppress(OSError):
        return path.stat().st_mtime
    return 0


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
