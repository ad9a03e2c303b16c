"""Measures how fast `logs` streams to a pipe, with its colours, redraws and secrets removed."""

import os
import random
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import psutil
from diagnosis import MIB, chatter
from measuring import TRAINMEDIC, report

from trainmedic.app.cli.follow import follow
from trainmedic.launcher.actions.request import Launch
from trainmedic.launcher.actions.start import start
from trainmedic.launcher.runs.store import RunStore
from trainmedic.launcher.settings import Settings

MEGABYTES = 1024
SECRET = "swordfish-1234"


def plain_lines() -> Iterator[str]:
    rng = random.Random(0)
    for step in range(MIB // 70):
        yield f"step {step} loss {rng.random():.4f} lr 1.0e-05 tokens {rng.randrange(9999)}\n"


def trainer_lines() -> Iterator[str]:
    """Yields what Hugging Face's Trainer prints: a bar that is redrawn and wiped, and metrics."""
    rng = random.Random(0)
    for step in range(MIB // 300):
        bar = f"\r 42%|████▏     | {step}/9000 [10:11<14:02,  1.21it/s]"
        metrics = {"loss": f"{rng.random():.4f}", "grad_norm": "1.25", "num_tokens": str(step)}
        yield f"{bar}{bar}\r{' ' * 50}\r{metrics}\n"


def commands() -> Iterator[list[str]]:
    return (process.info["cmdline"] or [] for process in psutil.process_iter(["cmdline"]))


def stream(name: str, block: str, folder: Path) -> None:
    (folder / "block").write_text(block)
    script = f'for n in $(seq {MEGABYTES}); do cat block; echo "logged in with $SOME_API_KEY"; done'
    settings = Settings(("bash", "-c", script), str(folder), env={"SOME_API_KEY": SECRET})
    run = follow(start(Launch(settings)), None)
    while any(str(run.folder) in command for command in commands()):
        time.sleep(1)  # the task that judges its health is still reading the log
    megabytes, began = run.log.stat().st_size / 1e6, time.perf_counter()
    with subprocess.Popen([TRAINMEDIC, "logs", run.id], stdout=subprocess.PIPE) as logs:
        leaks = subprocess.run(
            ["grep", "-cF", SECRET], stdin=logs.stdout, capture_output=True, text=True, check=False
        )
        usage = os.wait4(logs.pid, 0)[2]
    seconds, cpu_seconds = time.perf_counter() - began, usage.ru_utime + usage.ru_stime
    report(
        f"`logs` of {name}",
        f"{megabytes / seconds:.0f} MB/s, or {megabytes / cpu_seconds:.0f} per CPU second; "
        f"{usage.ru_maxrss * 1024 / 1e6:.0f} MB; lines with the secret: {leaks.stdout.strip()}",
    )
    RunStore().delete(run)


def main(folder: Path) -> None:
    os.environ["TRAINMEDIC_HOME"] = str(folder / "home")
    stream("plain lines", "".join(plain_lines()), folder)
    stream("Ray's coloured lines", next(chatter(1, steps=True)), folder)
    stream("a Trainer's redrawn bars", "".join(trainer_lines()), folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
