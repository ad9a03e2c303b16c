"""Metrics in a log: verl's lines, EasyR1's blocks, and the dicts of ms-swift and the Trainer."""

import re
from collections.abc import Iterator
from contextlib import suppress

from ...triage.decoration import split_prefixes, strip_escapes
from .points import Point

_VERL = re.compile(rb"step:(\d{1,12})((?: - [^\s:]+:\S+)+)")
_VERL_PAIR = re.compile(rb" - ([^\s:]+):(?:(?:np\.\w+|tensor)\()?([^\s,)\x1b]+)")
_DICT = re.compile(rb"\{'(?:loss|eval_loss|train_runtime|eval_runtime|reward)'[^\n{}]*\}")
_DICT_PAIR = re.compile(rb"'([^']+)': '?(?:np\.\w+\()?([^',})]+)")
_EASYR1 = re.compile(rb"Step (\d{1,12})\r?\n")
_YAML = re.compile(r"( *)([\w@./-]+):(?: (\S+))?")
_YAML_NUMBERS = {".nan": "nan", ".inf": "inf", "-.inf": "-inf"}
_BAR = re.compile(rb"(\d{1,9})/\d{1,9} \[")
_BAR_LOOKBACK = 300
_MOST_STRAYS = 20


class ConsoleMetrics:
    """Takes blocks of whole lines, in order."""

    def __init__(self) -> None:
        self._last_step = 0.0
        self._block: Point | None = None  # EasyR1's, which goes on over many lines
        self._writer: str | None = None
        self._parents: list[str] = []
        self._strays = 0

    def read(self, data: bytes, offset: int) -> Iterator[Point]:
        for found in _VERL.finditer(data):
            yield Point(
                int(found[1]), _floats(_VERL_PAIR.findall(found[2])), offset=offset + found.start()
            )
        for found in _DICT.finditer(data):
            yield self._from_dict(found, data, offset)
        start = 0
        for found in (*_EASYR1.finditer(data), None):
            line_start = data.rfind(b"\n", 0, found.start()) + 1 if found else len(data)
            if self._block and (values := dict(self._yaml(data, start, line_start))):
                yield self._block._replace(values=values)
            if found:
                writer, _, text = _split(data[line_start : found.end()])
                start, self._parents, self._strays = found.end(), [], 0
                self._writer, self._block = (
                    writer,
                    Point(int(found[1]), {}, offset=offset + line_start)
                    if text.startswith("Step")
                    else None,
                )

    def _from_dict(self, found: re.Match[bytes], data: bytes, offset: int) -> Point:
        """The Trainer prints no step, but its progress bar, redrawn just before, does."""
        pairs: list[tuple[bytes, bytes]] = _DICT_PAIR.findall(found[0])
        named = dict(pairs).get(b"global_step/max_steps", b"").partition(b"/")[0]
        bars = _BAR.findall(data, max(0, found.start() - _BAR_LOOKBACK), found.start())
        if named.isdigit():
            self._last_step = float(named)
        elif not found[0].startswith((b"{'eval_", b"{'train_")):
            self._last_step = float(bars[-1]) if bars else self._last_step + 1
        return Point(self._last_step, _floats(pairs), offset=offset + found.start())

    def _yaml(self, data: bytes, start: int, end: int) -> Iterator[tuple[str, float]]:
        while start < end and self._strays < _MOST_STRAYS:
            stop = data.find(b"\n", start, end) + 1 or end
            writer, _, text = _split(data[start:stop])
            start, line = stop, _YAML.fullmatch(text)
            if not line or writer != self._writer:  # another process may print in between
                self._strays += 1
                continue
            self._parents[len(line[1]) // 2 :] = [line[2]]
            with suppress(ValueError):
                yield "/".join(self._parents), float(_YAML_NUMBERS.get(line[3], line[3] or ""))


def _split(line: bytes) -> tuple[str | None, str | None, str]:
    return split_prefixes(
        strip_escapes(line[-2000:].decode(errors="replace").rstrip().rpartition("\r")[2])
    )


def _floats(pairs: list[tuple[bytes, bytes]]) -> dict[str, float]:
    values: dict[str, float] = {}
    for name, text in pairs:
        with suppress(ValueError):
            values[name.decode(errors="replace")] = float(text)
    return values
