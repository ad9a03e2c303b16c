"""Writes a small trainer whose loss becomes NaN, and collects what its runs notify."""

import json
import sys

from trainmedic.launcher.host.preferences import Preferences

from .shell_runs import eventually

# It saves every second step. The NaN comes at step 8, unless it has resumed.
_TRAINER = r"""
import argparse, pathlib, time
parser = argparse.ArgumentParser()
parser.add_argument("--output_dir")
parser.add_argument("--resume_from_checkpoint")
parser.add_argument("--linger", type=float, default=0)
options = parser.parse_args()
first = int((options.resume_from_checkpoint or "-0").rpartition("-")[2]) + 1
for step in range(first, 13):
    loss = float("nan") if step >= 8 and first == 1 else 1 / step
    print(f"step {step}/12 | loss {loss:.3f}", flush=True)
    if step % 2 == 0:
        folder = pathlib.Path(options.output_dir, f"checkpoint-{step}")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "trainer_state.json").write_text("{}")
        (folder / "model.safetensors").write_bytes(b"\2\0\0\0\0\0\0\0{}")
time.sleep(options.linger if first == 1 else 0)
"""


def diverging_command(folder, *words):
    (folder / "train.py").write_text(_TRAINER)
    return (sys.executable, "train.py", "--output_dir", "out", *words)


def listen(folder, **preferences):
    """Returns a function that waits for so many notifications, and gives them as JSON."""
    file = folder / "heard"
    file.touch()
    Preferences(notify_command=f"(cat; echo) >> {file}", **preferences).save()

    def heard(count, seconds=60):
        eventually(lambda: file.read_text().count("\n") >= count, seconds)
        return list(map(json.loads, file.read_text().splitlines()))

    return heard
