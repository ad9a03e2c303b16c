"""Reads the line of metrics that verl prints for each step."""

import re
from collections.abc import Iterator

from ..points import Point, floats

_LINE = re.compile(rb"step:(\d{1,12})((?: - [^\s:]+:\S+)+)")
_PAIR = re.compile(rb" - ([^\s:]+):(?:(?:np\.\w+|tensor)\()?([^\s,)\x1b]+)")


class StepLineReader:
    def read(self, data: bytes, offset: int) -> Iterator[Point]:
        for found in _LINE.finditer(data):
            values = floats(_PAIR.findall(found[2]))
            yield Point(int(found[1]), values, offset=offset + found.start())
