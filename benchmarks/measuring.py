"""Times an entire process, and takes its peak resident memory."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

TRAINMEDIC = Path(sys.executable).with_name("trainmedic")

Command = Sequence[str | Path]


class Measured(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def measure(command: Command, repeats: int = 5) -> Measured:
    """Returns the median time and the highest peak, after one run that fills the page cache."""
    return measure_in_turns([command], repeats)[0]


def measure_in_turns(commands: Sequence[Command], repeats: int) -> list[Measured]:
    """Measures as `measure` does. The commands alternate, so that a slow spell hits them all."""
    rounds = [list(map(measure_once, commands)) for _ in range(repeats + 1)][1:]
    return list(map(_summary, zip(*rounds, strict=True)))


def _summary(runs: Sequence[Measured]) -> Measured:
    seconds = statistics.median(run.seconds for run in runs)
    return Measured(seconds, max(run.megabytes for run in runs), runs[-1].output)


def measure_once(command: Command) -> Measured:
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    return Measured(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6, output)


def report(work: str, result: str) -> None:
    print(f"{work:52} {result}", flush=True)
