"""Notices that a run has gone quiet for its own pace, and tells the reasons apart."""

import re
import statistics
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from ...triage.core.errors import UserError
from ..host.app_log import logged
from ..host.appended_lines import tail
from ..host.storage import read_record, write_record
from ..runs.samples import Sample
from ..runs.state import LOG_FILE

Reason = Literal["resources", "prompt", "collective", "idle", "working"]

_STALL_FILE = "stall.json"
_TIMES_ITS_PACE = 3
_SOONER_IF_PLAIN = 5  # where the log itself shows the wait
_WAITING = re.compile(
    r"No available node types|cannot be scheduled right now|Ignore this message if the cluster is"
    r"|Waiting for register center actor|Tip: use `ray status`|No available shared memory broadcast"
)
_FOR_RESOURCES = re.compile(
    r"No available node types|cannot be scheduled|if the cluster is|register center"
)
_PROMPT = re.compile(
    r"(?i)(?:\[y/n\]|\(y/n\)|\(yes/no[^)]*\)|\(Pdb\)"
    r"|(?:password|choice|enter|token|key)\b.{0,80}:|\?)[ :]*\Z"
)
_TAIL_BYTES = 4096
_BUSY_PERCENT, _IDLE_PERCENT = 90, 10
_SPINNING_POWER = 0.6  # of the run's usual; a kernel that only waits draws little
_LOOKED_AT = 60


@dataclass(frozen=True)
class Stall:
    since: float
    pace_seconds: float  # its longest earlier silence
    reason: Reason
    readings: str
    last_line: str


def recorded_stall(folder: Path) -> Stall | None:
    with suppress(UserError, KeyError, TypeError):
        return Stall(**read_record(folder / _STALL_FILE)["stall"])
    return None


class StallWatch:
    def __init__(self, folder: Path, least_seconds: float, now: float) -> None:
        self._folder, self._least = folder, least_seconds
        self._size, self._since = 0, now
        self._silences: deque[float] = deque([0], maxlen=50)
        self._tail = ""
        self.stall = recorded_stall(folder)

    def look(self, samples: Sequence[Sample], now: float) -> None:
        with suppress(OSError):
            self._follow_log(now)
        last, pace = self._tail.rstrip("\n").rpartition("\n")[2], max(self._silences)
        is_prompt = not self._tail.endswith("\n") and _PROMPT.search(last[-200:])
        reason: Reason | None = "prompt" if is_prompt else None
        if _FOR_RESOURCES.search(last):
            reason = "resources"
        limit = (
            self._least / _SOONER_IF_PLAIN if reason else max(self._least, _TIMES_ITS_PACE * pace)
        )
        stall = None
        if now - self._since > limit:
            measured, readings = by_readings(list(samples), self._since)
            reason = (
                measured if not reason or (reason == "prompt" and measured == "working") else reason
            )
            stall = Stall(self._since, pace, reason, readings, last[-300:])
        if (stall and stall.reason) != (self.stall and self.stall.reason):
            self.stall = stall
            with logged(f"record the stall of {self._folder.name}", OSError):
                write_record(self._folder / _STALL_FILE, {"stall": stall and asdict(stall)})

    def _follow_log(self, now: float) -> None:
        log = self._folder / LOG_FILE
        if (size := log.stat().st_size) == self._size:
            return
        data = tail(log, _TAIL_BYTES)
        self._tail, grown, self._size = data.decode(errors="replace"), size - self._size, size
        new = data[-grown:].decode(errors="replace").strip().split("\n")
        if not 0 < grown < _TAIL_BYTES or not all(
            map(_WAITING.search, new)
        ):  # a repeated complaint is not progress
            if now - self._since > self._least / _TIMES_ITS_PACE:
                self._silences.append(now - self._since)
            self._since = now


def by_readings(samples: list[Sample], since: float) -> tuple[Reason, str]:
    quiet = [sample for sample in samples if sample.time > since][-_LOOKED_AT:]
    cpu = statistics.fmean([sample.cpu_percent or 0 for sample in quiet] or [0])
    gpus = list(zip(*(sample.gpus for sample in quiet), strict=False))
    use = [
        statistics.fmean(known)
        for gpu in gpus
        if (known := [r.use_percent for r in gpu if r.use_percent is not None])
    ]
    readings = f"CPU {cpu:.0f}% of a core"
    if not use or max(use) < _IDLE_PERCENT:
        return "working" if cpu > 3 * _IDLE_PERCENT else "idle", readings + (
            ", GPUs idle" if use else ""
        )
    watts = [
        r.power_watts
        for gpu in gpus
        for r in gpu
        if r.power_watts and (r.use_percent or 0) >= _BUSY_PERCENT
    ]
    earlier = (r for sample in samples if sample.time <= since for r in sample.gpus)
    usual = [r.power_watts for r in earlier if r.power_watts and (r.use_percent or 0) > 50]
    readings += f", GPU use {', '.join(f'{value:.0f}%' for value in use)}"
    if watts and usual:
        readings += (
            f", {statistics.median(watts):.0f} W against a usual {statistics.median(usual):.0f} W"
        )
        is_spinning = statistics.median(watts) < _SPINNING_POWER * statistics.median(usual)
    else:  # with nothing to compare, a spinning kernel shows by how little its power varies
        is_spinning = (
            bool(watts) and min(use) < _IDLE_PERCENT and max(watts) - min(watts) < 0.1 * max(watts)
        )
    is_collective = is_spinning and max(use) >= _BUSY_PERCENT and len(use) > 1
    return "collective" if is_collective else "working", readings
