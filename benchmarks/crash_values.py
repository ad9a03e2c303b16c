"""Measures what the recorder of crash values costs: at start-up, at a crash and in a flood."""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import report

from trainmedic.launcher.backends.value_recording import SWITCH, with_recorder

CRASH = "def step(size):\n    assert size % 4 == 0\nstep(6)"
# These print the CPU seconds of their last part, since importing torch varies by more than that.
BATCH = """
import time, traceback, torch
def step(batch):
    mask = batch["response_mask"].bool()
    return batch["advantages"][mask].max()
names = "response_mask", "attention_mask", "advantages"
batch = {name: torch.zeros(1024, 4096, dtype=torch.long) for name in names}
try:
    step(batch)
except RuntimeError:
    start = time.process_time()
    traceback.format_exc()
    print(time.process_time() - start)
"""
FLOOD = """
import time, traceback
def reward(answer):
    return int(answer)
start = time.process_time()
for index in range(50_000):
    try:
        reward("none")
    except ValueError:
        traceback.format_exc()
print(time.process_time() - start)
"""
SHELL = "for ((i = 0; i < 10000; i++)); do :; done"


def cpu_seconds(command: list[str], env: dict[str, str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    printed = subprocess.run(command, env=env, capture_output=True, text=True, check=False).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return float(printed or after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def compare(work: str, command: list[str], repeats: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        envs = [with_recorder({**os.environ, SWITCH: switch}, Path(folder)) for switch in "01"]
        rounds = [[cpu_seconds(command, env) for env in envs] for _ in range(repeats)]
    off, on = (1000 * statistics.median(times) for times in zip(*rounds, strict=True))
    report(work, f"{on:.1f} ms of CPU, and {off:.1f} ms without the recorder")


def main() -> None:
    python = [sys.executable, "-c"]
    compare("Starting Python", [*python, "pass"], 100)
    compare("Starting Bash", ["bash", "-c", ":"], 100)
    compare("10,000 rounds of a Bash loop", ["bash", "-c", SHELL], 5)
    compare("Starting Python and crashing", [*python, CRASH], 30)
    compare("Formatting an error with three masks of 1024 x 4096", [*python, BATCH], 3)
    compare("Formatting 50,000 errors", [*python, FLOOD], 3)


if __name__ == "__main__":
    main()
