"""Reads what has been appended to a file since the last time."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_CHUNK_BYTES = 1 << 20


class AppendedLines:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._offset = 0

    def read_new(self, *, is_final: bool = False) -> Iterator[bytes]:
        """Blocks of whole lines. A line still being written waits; a huge one comes in pieces."""
        with suppress(OSError), self._path.open("rb") as file:
            if file.seek(0, 2) < self._offset:
                self._offset = 0
            while True:
                file.seek(self._offset)
                chunk = file.read(_CHUNK_BYTES)
                cannot_wait = is_final or len(chunk) == _CHUNK_BYTES
                end = chunk.rfind(b"\n") + 1 or (len(chunk) if cannot_wait else 0)
                if not end:
                    return
                self._offset += end
                yield chunk[:end]
