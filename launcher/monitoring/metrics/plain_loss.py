"""Reads the loss from lines such as `step 12/500 | loss 0.53`, as people's own scripts print."""

import re
from collections.abc import Iterator

from ...frameworks.points import Point

# It starts with a literal, which makes the search of a long log quick.
_LOSS = re.compile(
    rb"oss[ :=]{1,4}(?:tensor\()?(-?(?:\d+\.?\d*(?:[eE][-+]?\d+)?|nan|NaN|inf|Inf))(?![\w%])"
)
_BEFORE = re.compile(
    rb"(?i)(?<![a-z])(?:step|iter|iteration)[ :=#\[]{0,8}(\d{1,12})"
    rb"(?:(?!val|test)[^\r\n])*?(?<![\w/])(?:train[_/])?l\Z"
)
_LOOKED_BACK = 300


def plain_losses(data: bytes, offset: int) -> Iterator[Point]:
    for loss in _LOSS.finditer(data):
        earliest = max(0, loss.start() - _LOOKED_BACK)
        start = max(earliest, data.rfind(b"\n", earliest, loss.start()) + 1)
        if step := _BEFORE.search(data, start, loss.start()):
            yield Point(int(step[1]), {"loss": float(loss[1])}, offset=offset + step.start())
