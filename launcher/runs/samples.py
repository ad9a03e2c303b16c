"""samples.jsonl: a header, then a row of readings a second."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..gpus import Card, Reading
from ..storage import FORMAT
from .appended import tail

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
    listed = "cards" if isinstance(row, Header) else "gpus"
    items = row.cards if isinstance(row, Header) else row.gpus
    fields = {**vars(row), listed: [_without_absent(item.__dict__) for item in items]}
    with (folder / SAMPLES_FILE).open("a", encoding="utf-8") as file:
        file.write(json.dumps(fields, separators=(",", ":")) + "\n")


def _without_absent(fields: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value
        for name, value in fields.items()
        if value is not None or name not in {"throttled_by", "xid"}
    }


def read_header(folder: Path) -> Header | None:
    with suppress(OSError), (folder / SAMPLES_FILE).open("rb") as file:
        return next((row for row in _rows(file.readline(1 << 16)) if isinstance(row, Header)), None)
    return None


def last_samples(folder: Path, most: int) -> list[Sample]:
    rows = _rows(tail(folder / SAMPLES_FILE, most * _LONGEST_ROW))
    return [row for row in rows if isinstance(row, Sample)][-most:]


def _rows(block: bytes) -> Iterator[Header | Sample]:
    for line in block.splitlines():
        with suppress(ValueError, TypeError, KeyError, AttributeError):  # a row cut by a crash
            row = json.loads(line)
            if "format" in row:
                yield Header([Card(**card) for card in row.pop("cards")], **row)
            else:
                yield Sample(gpus=[Reading(**reading) for reading in row.pop("gpus")], **row)
