"""Sorts prompt lengths into bins, none of which has rows on both sides of the limit."""

from collections import Counter
from typing import NamedTuple

from .events import Data

_BINS = 12


class Bin(NamedTuple):
    shortest: int
    longest: int
    rows: int
    is_over: bool


def histogram(data: Data) -> list[Bin]:
    if not data.lengths:
        return []
    width = max(1, -(-(max(data.lengths) - min(data.lengths) + 1) // _BINS))
    start = data.limit + 1 if data.limit else min(data.lengths)  # of bin 0
    counts = Counter((length - start) // width for length in data.lengths)
    return [
        Bin(
            max(0, start + at * width),
            start + (at + 1) * width - 1,
            counts[at],
            bool(data.limit) and at >= 0,
        )
        for at in range(min(counts), max(counts) + 1)
    ]
