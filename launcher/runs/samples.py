"""samples.jsonl: a header, then a row of readings a second."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from ..gpus import Card, Reading
from ..storage import FORMAT
from .appended import AppendedLines

SAMPLES_FILE = "samples.jsonl"
_LONGEST_ROW = 2000


@dataclass(frozen=True)
class Header:
    cards: list[Card]
    why_no_gpus: str | None
    format: int = FORMAT


@dataclass(frozen=True)
class Sample:
    time: float
    log_bytes: int
    cpu_percent: float | None
    ram_bytes: int
    gpus: list[Reading]  # in the order of the header's cards
    ram_available: int | None = None
    oom_kills: int | None = None  # the kernel's count, for the whole machine


def append_row(folder: Path, row: Header | Sample) -> None:
    with (folder / SAMPLES_FILE).open("a", encoding="utf-8") as file:
        file.write(json.dumps(asdict(row), separators=(",", ":")) + "\n")


class SampleReader:
    def __init__(self, folder: Path) -> None:
        self.header: Header | None = None
        self._lines = AppendedLines(folder / SAMPLES_FILE)

    def read_new(self) -> list[Sample]:
        rows = [row for block in self._lines.read_new() for row in _rows(block)]
        self.header = next((row for row in rows if isinstance(row, Header)), self.header)
        return [row for row in rows if isinstance(row, Sample)]


def last_samples(folder: Path, most: int) -> list[Sample]:
    with suppress(OSError), (folder / SAMPLES_FILE).open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - most * _LONGEST_ROW))
        return [row for row in _rows(file.read()) if isinstance(row, Sample)][-most:]
    return []


def _rows(block: bytes) -> Iterator[Header | Sample]:
    for line in block.splitlines():
        with suppress(ValueError, TypeError, KeyError, AttributeError):  # a row cut by a crash
            row = json.loads(line)
            if "format" in row:
                yield Header([Card(**card) for card in row.pop("cards")], **row)
            else:
                yield Sample(gpus=[Reading(**reading) for reading in row.pop("gpus")], **row)
