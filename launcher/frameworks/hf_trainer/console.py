"""Reads the dictionaries of metrics that Hugging Face's Trainer prints."""

import re
from collections.abc import Iterator

from ..points import Point, floats

_DICT = re.compile(rb"\{'(?:loss|eval_loss|train_runtime|eval_runtime|reward)'[^\n{}]*\}")
_DICT_PAIR = re.compile(rb"'([^']+)': '?(?:np\.\w+\()?([^',})]+)")
_BAR = re.compile(rb"(\d{1,9})/\d{1,9} \[")
_BAR_LOOKBACK = 300


class TrainerReader:
    def __init__(self) -> None:
        self._last_step = 0.0

    def read(self, data: bytes, offset: int) -> Iterator[Point]:
        for found in _DICT.finditer(data):
            yield self._from_dict(found, data, offset)

    def _from_dict(self, found: re.Match[bytes], data: bytes, offset: int) -> Point:
        """The Trainer prints no step, but its progress bar, redrawn just before, does."""
        pairs: list[tuple[bytes, bytes]] = _DICT_PAIR.findall(found[0])
        named = dict(pairs).get(b"global_step/max_steps", b"").partition(b"/")[0]
        bars = _BAR.findall(data, max(0, found.start() - _BAR_LOOKBACK), found.start())
        if named.isdigit():
            self._last_step = float(named)
        elif not found[0].startswith((b"{'eval_", b"{'train_")):
            self._last_step = float(bars[-1]) if bars else self._last_step + 1
        return Point(self._last_step, floats(pairs), offset=offset + found.start())
