"""samples.jsonl: a header, then a row of readings a second."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from ..gpus import Card, Reading
from ..storage import FORMAT
from .appended import AppendedLines

SAMPLES_FILE = "samples.jsonl"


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


def append_row(folder: Path, row: Header | Sample) -> None:
    with (folder / SAMPLES_FILE).open("a", encoding="utf-8") as file:
        file.write(json.dumps(asdict(row), separators=(",", ":")) + "\n")


class SampleReader:
    def __init__(self, folder: Path) -> None:
        self.header: Header | None = None
        self._lines = AppendedLines(folder / SAMPLES_FILE)

    def read_new(self) -> list[Sample]:
        samples: list[Sample] = []
        for block in self._lines.read_new():
            for line in block.splitlines():
                with suppress(ValueError, TypeError, KeyError):  # a row cut by a crash
                    row = json.loads(line)
                    if "format" in row:
                        cards = [Card(**card) for card in row.pop("cards")]
                        self.header = Header(cards, **row)
                    else:
                        gpus = [Reading(**reading) for reading in row.pop("gpus")]
                        samples.append(Sample(gpus=gpus, **row))
        return samples
