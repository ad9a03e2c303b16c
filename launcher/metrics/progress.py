"""A run's step, rate and time left, from the end of its log alone."""

import re
from contextlib import suppress
from typing import NamedTuple

from ..frameworks import framework_of
from ..runs.appended import tail
from ..runs.record import Run
from ..runs.samples import last_samples
from .console import ConsoleMetrics
from .names import name_for

_TAIL_BYTES = 1 << 17
_SAMPLES = 600
_BAR = re.compile(
    rb"(?:Training Progress|Running step|Train|\r|^)[: ]*\d+%\|[^|\n]*\| *"
    rb"(\d+)(?:\.0+)?/(\d+)(?:\.0+)? \[[^\]\n]*?([\d.]+)(s/it|it/s)",
    re.MULTILINE,
)
_TOTALS = (
    "steps",
    "max_steps",
    "trainer.max_steps",
    "trainer.total_training_steps",
    "stop.training_iteration",
)


class Progress(NamedTuple):
    step: int
    total: int | None
    seconds_a_step: float | None
    reward: float | None

    @property
    def seconds_left(self) -> float | None:
        return (
            max(0, self.total - self.step) * self.seconds_a_step
            if self.total and self.seconds_a_step
            else None
        )


def progress_of(run: Run) -> Progress | None:
    data, size = tail(run.log, _TAIL_BYTES), 0
    with suppress(OSError):
        size = run.log.stat().st_size
    points = sorted(ConsoleMetrics().read(data, size - len(data)), key=lambda point: point.offset)
    bar = next(reversed(_BAR.findall(data)), None)
    if not points and not bar:
        return None
    step = int(max(points[-1].step if points else 0, int(bar[0]) if bar else 0))
    rewards = (
        point.values[name]
        for point in reversed(points)
        if (name := name_for("Reward", point.values))
    )
    command = run.settings.command
    given = (framework_of(command).effective(command, name) or "" for name in _TOTALS)
    total = int(bar[1]) if bar else next((int(text) for text in given if text.isdecimal()), None)
    pace = None
    with suppress(ValueError, ZeroDivisionError):
        pace = (float(bar[2]) if bar[3] == b"s/it" else 1 / float(bar[2])) if bar else None
    if not pace and run.is_live:
        samples = last_samples(run.folder, _SAMPLES)
        seen = [
            point
            for point in points
            if samples and samples[0].log_bytes <= point.offset < samples[-1].log_bytes
        ]
        if seen and seen[-1].step > seen[0].step:
            first, last = (
                next(s.time for s in samples if s.log_bytes > point.offset)
                for point in (seen[0], seen[-1])
            )
            pace = (last - first) / (seen[-1].step - seen[0].step) or None
    return Progress(step, total, pace, next(rewards, None))


def latest_step(run: Run) -> int | None:
    found = progress_of(run)
    return found and found.step
