"""Measures what a supervisor costs, on 8 stand-in GPUs, and how long many runs take to list."""

import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import psutil
from measuring import TRAINMEDIC, measure, report

from trainmedic.launcher.actions.request import Launch
from trainmedic.launcher.actions.start import start
from trainmedic.launcher.runs.record import RunPolicy
from trainmedic.launcher.runs.store import RunStore
from trainmedic.launcher.settings import Settings
from trainmedic.launcher.supervision.stop import stop

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.stand_in_driver import compile_driver

SECONDS = 30


def supervisors(folder: Path) -> None:
    script = "for n in $(seq $0); do sleep 600 & done; while :; do echo step; sleep 0.5; done"
    runs = {
        f"a supervisor of {count} processes": start(
            Launch(Settings(("bash", "-c", script, str(count)), str(folder)))
        )
        for count in (20, 200)
    }
    runs["a supervisor at the queue's head"] = start(
        Launch(Settings(("true",), str(folder)), policy=RunPolicy(is_queued=True))
    )
    time.sleep(12)
    processes = {name: psutil.Process(run.state.supervisor.pid) for name, run in runs.items()}
    before = {name: sum(process.cpu_times()[:2]) for name, process in processes.items()}
    time.sleep(SECONDS)
    for name, process in processes.items():
        share = (sum(process.cpu_times()[:2]) - before[name]) / SECONDS
        report(name, f"{share:.1%} of a core, {process.memory_info().rss / 1e6:.0f} MB")
    for run in reversed(runs.values()):
        stop(run)


def listing() -> None:
    store = RunStore()
    model = store.listing().runs[-1].folder
    for count in (2_000, 20_000):
        for number in range(count):
            if not (copy := store.folder / f"copy-{number}").exists():
                shutil.copytree(model, copy)
        plain, as_json = (measure([TRAINMEDIC, "list", *flags]) for flags in ([], ["--json"]))
        report(
            f"`list` of {count:,} runs", f"{plain.seconds:.2f} s; as JSON {as_json.seconds:.2f} s"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        os.environ.update(
            compile_driver(temporary), TRAINMEDIC_HOME=f"{temporary}/home", STAND_IN_GPUS="8"
        )
        supervisors(Path(temporary))
        listing()
