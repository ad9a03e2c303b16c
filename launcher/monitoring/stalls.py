"""Notices that a run makes no progress for its own pace, and tells the reasons apart."""

import re
import statistics
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from ...triage.core.errors import UserError
from ...triage.core.numbers import size
from ..host.app_log import logged
from ..host.storage import read_record, write_record
from ..runs.samples import Sample
from .log_steps import LogSteps

Reason = Literal["resources", "prompt", "collective", "idle", "overdue", "working"]

_STALL_FILE = "stall.json"
_TIMES_ITS_PACE = 3
_SOONER_IF_PLAIN = 5  # where the log itself shows the wait
_LATER_IF_UNCLEAR = 12  # where the readings cannot show whether it works
_FOR_RESOURCES = re.compile(
    r"No available node types|cannot be scheduled|if the cluster is|register center"
)
_PROMPT = re.compile(
    r"(?i)(?:\[y/n\]|\(y/n\)|\(yes/no[^)]*\)|\(Pdb\)"
    r"|(?:password|choice|enter|token|key)\b.{0,80}:|\?)[ :]*\Z"
)
_BUSY_PERCENT, _IDLE_PERCENT = 90, 10
_SPINNING_POWER = 0.6  # of the run's usual; a kernel that only waits draws little
_SAVING_BYTES_PER_SECOND = 1 << 18
_LOOKED_AT = 60


@dataclass(frozen=True)
class Stall:
    since: float
    pace_seconds: float  # its longest earlier silence
    reason: Reason
    readings: str
    last_line: str
    is_printing: bool = False  # lines that show no progress


def recorded_stall(folder: Path) -> Stall | None:
    with suppress(UserError, KeyError, TypeError):
        return Stall(**read_record(folder / _STALL_FILE)["stall"])
    return None


class StallWatch:
    def __init__(
        self, folder: Path, log: LogSteps, least_seconds: float, *, has_readings: bool = True
    ) -> None:
        self._folder, self._log, self._least = folder, log, least_seconds
        self._has_readings = has_readings
        self._since: float | None = None
        self._silences: deque[float] = deque([0], maxlen=50)
        self._at_work: list[Sample] = []  # which a long stall would push out of the recent ones
        self.stall = recorded_stall(folder)

    def look(self, samples: Sequence[Sample], now: float, *, is_progress: bool) -> None:
        since = now if self._since is None else self._since
        if is_progress:
            if now - since > self._least / _TIMES_ITS_PACE:
                self._silences.append(now - since)
            since, self._at_work = now, []
        elif not self._at_work and now - since > min(self._least, _LOOKED_AT):
            self._at_work = [sample for sample in list(samples) if sample.time <= since]
        self._since, stall = since, self._stall(samples, since, now)
        if _verdict(stall) != _verdict(self.stall):
            self.stall = stall
            with logged(f"record the stall of {self._folder.name}", OSError):
                write_record(self._folder / _STALL_FILE, {"stall": stall and asdict(stall)})

    def _stall(self, samples: Sequence[Sample], since: float, now: float) -> Stall | None:
        last, pace = self._log.last_line, max(self._silences)
        reason: Reason | None = None
        if _FOR_RESOURCES.search(last):
            reason = "resources"
        elif not last.endswith("\n") and _PROMPT.search(last[-200:]):
            reason = "prompt"
        limit = max(self._least, _TIMES_ITS_PACE * pace)
        if now - since <= (self._least / _SOONER_IF_PLAIN if reason else limit):
            return None
        recent = [sample for sample in list(samples)[-_LOOKED_AT:] if sample.time > since]
        measured, readings = by_readings([*self._at_work, *recent], since)
        is_printing = self._log.grew_at > since
        is_unclear = measured == "working" and _has_left_its_gpus(self._at_work, recent)
        if is_printing and not self._has_readings:
            measured, readings, is_unclear = "working", "none come from a cluster", True
        if is_unclear and self._log.has_steps and now - since > _LATER_IF_UNCLEAR * self._least:
            measured = "overdue"
        if not reason or (reason == "prompt" and measured == "working"):
            reason = measured
        return Stall(since, pace, reason, readings, last.rstrip("\n")[-300:], is_printing)


def _verdict(stall: Stall | None) -> object:
    return stall and (stall.reason, stall.is_printing)


def _has_left_its_gpus(at_work: list[Sample], recent: list[Sample]) -> bool:
    """Returns whether only its CPU is busy, which Ray's own processes or a spinning wait can do."""

    def most_use(samples: list[Sample]) -> float:
        return max((gpu.use_percent or 0 for item in samples for gpu in item.gpus), default=0)

    is_saving = _written_per_second(recent) > _SAVING_BYTES_PER_SECOND
    return most_use(at_work) > 50 and most_use(recent) < _IDLE_PERCENT and not is_saving


def _written_per_second(samples: list[Sample]) -> float:
    rates = [item.written_per_second for item in samples if item.written_per_second is not None]
    return statistics.fmean(rates or [0])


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
    # While one rank saves, the others wait for it just as they do in a stuck collective.
    if (written := _written_per_second(quiet)) > _SAVING_BYTES_PER_SECOND:
        return "working", f"{readings}, writing {size(written)} per second"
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
