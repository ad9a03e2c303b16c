"""Pages of a growing log, by line number, without holding the log in memory."""

import threading
from bisect import bisect_left
from contextlib import suppress
from pathlib import Path
from typing import IO

from ...triage.decoration import as_on_screen
from ...triage.secrets import Masker

_CHUNK_BYTES = 1 << 18
_SHOWN_BYTES = 4000


class LogFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._mask = Masker()
        self._lock = threading.Lock()  # one thread indexes while another reads pages
        self._reset(None)

    def _reset(self, inode: int | None) -> None:
        self._inode = inode
        self.size = 0
        self._newlines = 0
        self._ends_in_newline = True
        self._chunk_offsets: list[int] = []
        self._newlines_before_chunk: list[int] = []

    @property
    def line_count(self) -> int:
        return self._newlines + (not self._ends_in_newline)

    def refresh(self) -> bool:
        """Indexes what is new. True if the file was truncated or replaced, and is read anew."""
        restarted = False
        with self._lock, suppress(OSError), self._path.open("rb") as file:
            stat = self._path.stat()
            if stat.st_ino != self._inode or stat.st_size < self.size:
                restarted = self._inode is not None
                self._reset(stat.st_ino)
            file.seek(self.size)
            while self.size < stat.st_size and (chunk := file.read(_CHUNK_BYTES)):
                if not self._chunk_offsets or self.size - self._chunk_offsets[-1] >= _CHUNK_BYTES:
                    self._chunk_offsets.append(self.size)
                    self._newlines_before_chunk.append(self._newlines)
                self.size += len(chunk)
                self._newlines += chunk.count(b"\n")
                self._ends_in_newline = chunk.endswith(b"\n")
        return restarted

    def lines(self, first: int, count: int) -> list[str]:
        """Up to `count` lines from number `first`, as a terminal shows them, secrets masked."""
        with self._lock, suppress(OSError), self._path.open("rb") as file:
            count = min(count, self.line_count - first + 1)
            if count <= 0:
                return []
            chunk = max(0, bisect_left(self._newlines_before_chunk, first - 1) - 1)
            file.seek(self._chunk_offsets[chunk])
            for _ in range(first - 1 - self._newlines_before_chunk[chunk]):
                _read_line(file)
            texts = (_read_line(file).decode(errors="replace") for _ in range(count))
            return [self._mask(as_on_screen(text)) for text in texts]
        return []


def _read_line(file: IO[bytes]) -> bytes:
    """Of a huge line, its start and its end; of a progress bar, that holds its last redraw."""
    start = piece = file.readline(_CHUNK_BYTES)
    end = start[-_SHOWN_BYTES:]
    while piece and not piece.endswith(b"\n"):
        piece = file.readline(_CHUNK_BYTES)
        end = (end + piece)[-_SHOWN_BYTES:]
    if len(start) > 2 * _SHOWN_BYTES:
        start = start[:_SHOWN_BYTES] + " … ".encode() + end
    return start.rstrip(b"\r\n")
