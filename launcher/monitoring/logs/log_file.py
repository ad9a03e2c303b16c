"""Reads a log by byte offsets, so that any part can be read at once.

Line numbers come from an index.
"""

import io
import os
import threading
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ....triage.core.findings import EVIDENCE_LIMIT, Evidence
from ....triage.reading.prefixes import as_on_screen
from ...runs.log_secrets import learn_secrets

_BLOCK_BYTES = 1 << 18
_INDEXED_AT_A_TIME = 64
_LONGEST_LINE = 1 << 22  # a longer one is read as several
_FINGERPRINT_BYTES = 64


class Cancelled(Exception):
    pass


class LogFile:
    """Any thread may call it. `source` is a path, or the text itself."""

    def __init__(self, source: Path | bytes) -> None:
        self._source = source
        self._lock = threading.Lock()
        self._identity: tuple[int, bytes] | None = None
        self.size = 0
        self._offsets, self._newlines = [0], [0]  # how many newlines come before each offset

    @contextmanager
    def _open(self) -> Generator[BinaryIO]:
        try:
            file = (
                io.BytesIO(self._source)
                if isinstance(self._source, bytes)
                else self._source.open("rb", buffering=0)
            )
        except OSError:  # as between a rotation's two steps
            file = io.BytesIO()
        with file:
            yield file

    def refresh(self) -> bool:
        """Takes the new size. True if the file was truncated or replaced, and so starts anew."""
        with self._lock, suppress(OSError), self._open() as file:
            inode = 0 if isinstance(file, io.BytesIO) else os.fstat(file.fileno()).st_ino
            start, size = file.read(_FINGERPRINT_BYTES), file.seek(0, os.SEEK_END)
            if isinstance(self._source, Path):
                learn_secrets(self._source)  # before any thread can read the new lines
            old = self._identity
            is_new = bool(
                old and (inode != old[0] or size < self.size or not start.startswith(old[1]))
            )
            if is_new:
                self._offsets, self._newlines = [0], [0]
            self._identity, self.size = (inode, start), size
            return is_new
        return False

    def index_some(self) -> bool:
        """Returns false once all is indexed."""
        with self._lock, self._open() as file:
            file.seek(self._offsets[-1])
            for _ in range(_INDEXED_AT_A_TIME):
                if (
                    self._offsets[-1] + _BLOCK_BYTES > self.size
                    or len(block := file.read(_BLOCK_BYTES)) < _BLOCK_BYTES
                ):
                    return False
                self._offsets.append(self._offsets[-1] + _BLOCK_BYTES)
                self._newlines.append(
                    self._newlines[-1] + int(np.count_nonzero(np.frombuffer(block, np.uint8) == 10))
                )
        return True

    def number_at(self, offset: int) -> int | None:
        """Returns the number of this byte's line, from 1, or None until the index is
        near enough.
        """
        with self._lock:
            at = bisect_right(self._offsets, offset) - 1
            start, newlines = self._offsets[at], self._newlines[at]
        return (
            newlines + self.read(start, offset).count(b"\n") + 1
            if offset - start <= 16 * _BLOCK_BYTES
            else None
        )

    def offset_of(self, number: int) -> int:
        while self._newlines[-1] < number and self.index_some():
            pass
        with self._lock:
            at = max(0, bisect_left(self._newlines, number - 1) - 1)
            start, skipped = self._offsets[at], number - 1 - self._newlines[at]
        ends = np.flatnonzero(
            np.frombuffer(self.read(start, start + 2 * _BLOCK_BYTES), np.uint8) == 10
        )
        if skipped <= 0:
            return start
        return start + int(ends[skipped - 1]) + 1 if skipped <= len(ends) else self.size

    def read(self, start: int, end: int) -> bytes:
        with suppress(OSError), self._open() as file:
            file.seek(start)
            return file.read(max(0, min(end, self.size) - start))
        return b""

    def line_start(self, offset: int) -> int:
        """Returns the start of the line that holds this byte."""
        for reach in (1 << 12, _LONGEST_LINE):
            start = max(0, offset - reach)
            if (found := self.read(start, offset).rfind(b"\n")) >= 0 or not start:
                return start + found + 1
        return offset - offset % _LONGEST_LINE

    def blocks(
        self, offset: int, is_wanted: Callable[[], bool], *, backwards: bool = False
    ) -> Iterator[tuple[int, bytes]]:
        """Yields complete lines from a line's start, few at first so that a screen
        fills quickly.
        """
        length = _BLOCK_BYTES // 16
        while offset > 0 if backwards else offset < self.size:
            if not is_wanted():
                raise Cancelled
            if backwards:
                start = self.line_start(max(0, offset - length))
                data, offset = self.read(start, offset), start
            else:
                start, data = offset, self.read(offset, offset + length)
                if b"\n" not in data:
                    data = self.read(offset, offset + _LONGEST_LINE)
                if start + len(data) < self.size:
                    data = data[: data.rfind(b"\n") + 1 or None]
                offset += len(data)
            if not data:
                return
            yield start, data
            length = min(2 * length, 4 * _BLOCK_BYTES)

    def evidence_at(self, offset: int) -> Evidence | None:
        start = self.line_start(min(offset, max(0, self.size - 1)))
        while (number := self.number_at(start)) is None and self.index_some():
            pass
        text = as_on_screen(
            self.read(start, start + (1 << 16)).partition(b"\n")[0].decode(errors="replace")
        )
        return (
            Evidence(number or self.number_at(start) or 1, text[:EVIDENCE_LIMIT]) if text else None
        )
