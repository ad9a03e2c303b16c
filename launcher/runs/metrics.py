"""Reads metrics from a log in verl's console format: `step:12 - name:0.4 - name:np.float64(1)`."""

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .appended import AppendedLines

_STEP = re.compile(rb"step:(\d{1,12})((?: - [^\s:]+:\S+)+)")
_PAIR = re.compile(rb" - ([^\s:]+):(?:np\.\w+\()?([^\s)\x1b]+)")
_REWARDS = ("reward/mean", "critic/score/mean", "training/reward")


class Step(NamedTuple):
    number: int
    values: dict[str, float]

    @property
    def reward(self) -> float | None:
        return next((self.values[name] for name in _REWARDS if name in self.values), None)


class MetricReader:
    def __init__(self, log: Path) -> None:
        self._lines = AppendedLines(log)

    def read_new(self) -> list[Step]:
        steps: list[Step] = []
        for block in self._lines.read_new():
            for number, pairs in _STEP.findall(block):
                steps.append(Step(int(number), {}))
                for name, value in _PAIR.findall(pairs):
                    with suppress(ValueError):
                        steps[-1].values[name.decode(errors="replace")] = float(value)
        return steps
