"""Reads a run's step, rate and time left, from the end of its log or else its metrics."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from ....triage.core.roles import Role
from ...frameworks import framework_of
from ...frameworks.lightning.console import EpochBar, last_epoch_bar
from ...frameworks.own_program import OwnProgram
from ...frameworks.points import Point
from ...frameworks.resolver import resolve
from ...host.appended_lines import tail
from ...options.config import Unknown
from ...options.spec import Quantity, framework_specs
from ...options.usual_roles import trainer_option
from ...runs.record import Run
from ...runs.samples import last_samples
from .console import ConsoleMetrics
from .names import name_for

if TYPE_CHECKING:
    from .collector import Series

_TAIL_BYTES = 1 << 17
_SAMPLES = 600


class Progress(NamedTuple):
    step: int
    total: int | None
    seconds_per_step: float | None
    reward: float | None

    @property
    def seconds_left(self) -> float | None:
        return (
            max(0, self.total - self.step) * self.seconds_per_step
            if self.total and self.seconds_per_step
            else None
        )


def progress_of(run: Run) -> Progress | None:
    data, size = tail(run.log, _TAIL_BYTES), 0
    with suppress(OSError):
        size = run.log.stat().st_size
    points = sorted(ConsoleMetrics().read(data, size - len(data)), key=lambda point: point.offset)
    bar = next(reversed(_bar().findall(data)), None)
    if not points and not bar:
        epoch_bar = last_epoch_bar(data)
        return epoch_bar and _progress_in_epochs(run, epoch_bar)
    step = int(max(points[-1].step if points else 0, int(bar[0]) if bar else 0))
    rewards = (
        point.values[name]
        for point in reversed(points)
        if (name := name_for(Quantity.REWARD, point.values))
    )
    total = int(bar[1]) if bar else _total_steps(run)
    pace = bar and _pace_of_bar(bar[2], bar[3])
    if not pace and run.is_live:
        pace = _pace_by_samples(run, points)
    return Progress(step, total, pace or None, next(rewards, None))


def _progress_in_epochs(run: Run, bar: EpochBar) -> Progress:
    """Counts optimizer steps, as Lightning's checkpoints and loggers do."""
    config = resolve(run.settings)
    accumulation, limits = 1, list[int]()
    with suppress(Unknown):
        accumulation = config.size(Role.GRADIENT_ACCUMULATION)
    per_epoch = math.ceil(bar.batches / accumulation)
    with suppress(Unknown):
        limits.append(
            per_epoch
            * (bar.epochs or config.size(trainer_option(config, "max_epochs") or "epochs"))
        )
    with suppress(Unknown):
        limits.append(config.size(Role.TOTAL_STEPS))
    in_epoch = per_epoch if bar.batch == bar.batches else bar.batch // accumulation
    pace = bar.seconds_per_batch and bar.seconds_per_batch * accumulation
    return Progress(bar.epoch * per_epoch + in_epoch, min(limits, default=None), pace, None)


def progress_by_metrics(run: Run, metrics: Mapping[str, Series]) -> Progress | None:
    """Serves a log that shows no steps: Rich draws Lightning's bar only once the run has ended."""
    longest = max(metrics.values(), key=lambda series: len(series.steps), default=None)
    if longest is None or not len(longest.steps) or not math.isfinite(longest.steps[-1]):
        return None
    steps, seconds = longest.steps[-1] - longest.steps[0], longest.times[-1] - longest.times[0]
    pace = float(seconds / steps) if steps > 0 and seconds > 0 else None
    return Progress(int(longest.steps[-1]), _total_steps(run), pace, None)


def with_reward(progress: Progress | None, metrics: Mapping[str, Series]) -> Progress | None:
    """Takes the reward from the metrics where the log has none, as when it goes only to a file."""
    name = name_for(Quantity.REWARD, metrics)
    if not progress or progress.reward is not None or not name or not len(metrics[name].values):
        return progress
    return progress._replace(reward=float(metrics[name].values[-1]))


@cache
def _bar() -> re.Pattern[bytes]:
    labels = filter(None, (spec.metrics.progress_label for spec in framework_specs()))
    start = "|".join(map(re.escape, labels)).encode()
    return re.compile(
        rb"(?:" + start + rb"|\r|^)[: ]*\d+%\|[^|\n]*\| *"
        rb"(\d+)(?:\.0+)?/(\d+)(?:\.0+)? \[[^\]\n]*?([\d.]+)(s/it|it/s)",
        re.MULTILINE,
    )


def _total_steps(run: Run) -> int | None:
    with suppress(Unknown):
        # The defaults of the user's own program are in its source, or in Hydra's files.
        is_own = isinstance(framework_of(run.settings), OwnProgram)
        return resolve(run.settings, "installed" if is_own else "files").size(Role.TOTAL_STEPS)
    return None


def _pace_of_bar(rate: bytes, unit: bytes) -> float | None:
    with suppress(ValueError, ZeroDivisionError):
        return float(rate) if unit == b"s/it" else 1 / float(rate)
    return None


def _pace_by_samples(run: Run, points: list[Point]) -> float | None:
    """Returns the seconds per step, from when the samples saw the log reach each step's line."""
    if not (samples := last_samples(run.folder, _SAMPLES)):
        return None
    seen = [item for item in points if samples[0].log_bytes <= item.offset < samples[-1].log_bytes]
    if not seen or seen[-1].step <= seen[0].step:
        return None
    first, last = (
        next(sample.time for sample in samples if sample.log_bytes > point.offset)
        for point in (seen[0], seen[-1])
    )
    return (last - first) / (seen[-1].step - seen[0].step)


def latest_step(run: Run) -> int | None:
    found = progress_of(run)
    return found and found.step
