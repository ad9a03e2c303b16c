"""Reads a pickle's bytes within bounds."""

from typing import BinaryIO

from ..core.numbers import size
from .limits import MOST_PICKLE_BYTES, Broken, Budget, PastLimit

LONGEST_KEPT = 1024
_LINE_CHUNK = 1 << 20


class Cursor:
    def __init__(self, stream: BinaryIO, end: int, budget: Budget) -> None:
        self._stream, self._budget = stream, budget
        self.position, self.end = stream.tell(), end

    def take(self, length: int) -> bytes:
        data = self._stream.read(length)
        self._advance(len(data))
        if len(data) < length:
            raise truncated()
        return data

    def skip(self, length: int) -> None:
        if not 0 <= length <= self.end - self.position:
            raise truncated()
        self.position = self._stream.seek(self.position + length)

    def line(self) -> bytes | None:
        """Returns a line without its newline, or None if it is too long to be a name
        or a number.
        """
        first = data = self._stream.readline(LONGEST_KEPT)
        self._advance(len(data))
        while not data.endswith(b"\n"):
            data = self._stream.readline(_LINE_CHUNK)
            self._advance(len(data))
            if not data:
                raise truncated()
        return first[:-1] if first.endswith(b"\n") else None

    def is_finished(self) -> bool:
        """An editor may have added a newline."""
        left = self.end - self.position
        if left > 2:
            return False
        rest = self._stream.read(left)
        self._stream.seek(self.position)
        return not rest.strip()

    def _advance(self, length: int) -> None:
        self.position += length
        self._budget.pickle_bytes -= length
        if self._budget.pickle_bytes < 0:
            raise PastLimit(f"{size(MOST_PICKLE_BYTES)} of pickle besides bulk data")


def truncated() -> Broken:
    return Broken("It is truncated: it ends in the middle of its data.")
