"""Reads the block of YAML that EasyR1 prints for each step."""

import re
from collections.abc import Iterator
from contextlib import suppress

from ....triage.reading.prefixes import split_prefixes, strip_escapes
from ..points import Point

_HEADING = re.compile(rb"Step (\d{1,12})\r?\n")
_YAML = re.compile(r"( *)([\w@./-]+):(?: (\S+))?")
_YAML_NUMBERS = {".nan": "nan", ".inf": "inf", "-.inf": "-inf"}
_MOST_STRAYS = 20


class StepBlockReader:
    def __init__(self) -> None:
        self._block: Point | None = None  # which may go on in the next data
        self._writer: str | None = None
        self._parents: list[str] = []
        self._strays = 0

    def read(self, data: bytes, offset: int) -> Iterator[Point]:
        start = 0
        for found in (*_HEADING.finditer(data), None):
            line_start = data.rfind(b"\n", 0, found.start()) + 1 if found else len(data)
            if self._block and (values := dict(self._yaml(data, start, line_start))):
                yield self._block._replace(values=values)
            if found:
                self._writer, _, text = _split(data[line_start : found.end()])
                start, self._parents, self._strays = found.end(), [], 0
                heading = Point(int(found[1]), {}, offset=offset + line_start)
                self._block = heading if text.startswith("Step") else None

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
