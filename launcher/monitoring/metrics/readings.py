"""Reads a run's samples as columns, and the clock that they give its log."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...host.appended_lines import AppendedLines
from ...host.gpus import Gpu
from ...runs.samples import SAMPLES_FILE, Header, read_header
from .columns import Columns, Numbers

GPU_FIELDS = ("use_percent", "memory_bytes", "power_watts", "celsius")

_RUN_FIELDS = ("time", "log_bytes", "cpu_percent", "ram_bytes", "ram_available")


class GpuEvent(NamedTuple):
    time: float
    gpu: int
    xid: int | None = None
    slowed_by: str | None = None


@dataclass(frozen=True)
class Readings:
    header: Header | None
    table: Numbers
    events: tuple[GpuEvent, ...] = ()

    @property
    def gpus(self) -> list[Gpu]:
        return self.header.gpus if self.header else []

    @property
    def times(self) -> Numbers:
        return self.table[0]

    def of_run(self, field: str) -> Numbers:
        return self.table[_RUN_FIELDS.index(field)]

    def of_gpus(self, field: str) -> Numbers:
        """Returns a row for each GPU."""
        return self.table[len(_RUN_FIELDS) + GPU_FIELDS.index(field) :: len(GPU_FIELDS)]

    def times_at(self, offsets: Numbers) -> Numbers:
        """Returns when the log reached these places.

        Lines between two samples are spread between them.
        """
        sizes, times = self.of_run("log_bytes"), self.times
        if not len(times):
            return np.full(len(offsets), np.nan)
        after = np.minimum(np.searchsorted(sizes, offsets, side="right"), len(times) - 1)
        before = np.maximum(after - 1, 0)
        share = np.clip(
            (offsets - sizes[before]) / np.maximum(sizes[after] - sizes[before], 1), 0, 1
        )
        return times[before] + share * (times[after] - times[before])

    def offset_at(self, moment: float) -> int:
        return (
            int(np.interp(moment, self.times, self.of_run("log_bytes"))) if len(self.times) else 0
        )


class ReadingsReader:
    def __init__(self, folder: Path) -> None:
        self._folder, self._lines = folder, AppendedLines(folder / SAMPLES_FILE)
        self._columns: Columns | None = None
        self._header: Header | None = None
        self._events: list[GpuEvent] = []
        self._slowed: dict[int, str | None] = {}

    def read(self) -> Readings:
        for block in self._lines.read_new():
            self._header = (
                self._header
                or read_header(self._folder)
                or Header([], "The samples have no header.")
            )
            self._columns = self._columns or Columns(
                len(_RUN_FIELDS) + len(GPU_FIELDS) * len(self._header.gpus)
            )
            rows: list[list[float | None]] = []
            for line in block.splitlines():
                with suppress(
                    ValueError, TypeError, KeyError, AttributeError
                ):  # the header, or a truncated row
                    rows.append(self._row(json.loads(line), self._header.gpus))
            with suppress(ValueError, TypeError):
                self._columns.extend(rows)
        table = self._columns.view if self._columns else np.empty((len(_RUN_FIELDS), 0))
        return Readings(self._header, table, tuple(self._events))

    def _row(self, sample: dict[str, Any], gpus: list[Gpu]) -> list[float | None]:
        row = [sample["time"], *map(sample.get, _RUN_FIELDS[1:])]
        for gpu, reading in zip(gpus, sample["gpus"], strict=True):
            row += map(reading.get, GPU_FIELDS)
            if xid := reading.get("xid"):
                self._events.append(GpuEvent(sample["time"], gpu.index, xid=xid))
            if (why := reading.get("throttled_by")) and gpu.index not in self._slowed:
                self._slowed[gpu.index] = why
                self._events.append(GpuEvent(sample["time"], gpu.index, slowed_by=why))
        return row
