"""Measures what supervisors and the queue cost, on 8 stand-in GPUs, and how long listing takes."""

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
QUEUED = 200
SCRIPT = """
import argparse
parser = argparse.ArgumentParser()
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--output_dir", default="out")
print(parser.parse_args())
"""


def supervisors(folder: Path) -> None:
    script = "for n in $(seq $0); do sleep 600 & done; while :; do echo step; sleep 0.5; done"
    runs = {
        f"a supervisor of {count} processes": start(
            Launch(Settings(("bash", "-c", script, str(count)), str(folder)))
        )
        for count in (20, 200)
    }
    for name, run in runs.items():
        report(name, idle_cost({run.state.supervisor.pid}))
    for run in runs.values():
        stop(run)


def idle_cost(pids: set[int]) -> str:
    processes = list(map(psutil.Process, pids))

    def cpu_seconds() -> float:
        return sum(sum(process.cpu_times()[:4]) for process in processes)

    time.sleep(12)
    before = cpu_seconds()
    time.sleep(SECONDS)
    memory = sum(process.memory_info().rss for process in processes)
    return f"{(cpu_seconds() - before) / SECONDS:.1%} of a core, {memory / 1e6:.0f} MB"


def queue(folder: Path) -> None:
    """Queues runs behind one that holds every GPU."""
    holder = start(Launch(Settings(("sleep", "3600"), str(folder))))
    script = folder / "train.py"
    script.write_text(SCRIPT)
    seeds = ",".join(map(str, range(QUEUED)))
    own = ["--folder", str(folder), "--", sys.executable, str(script)]
    sweeps = {
        "a script": ["--sweep", f"seed={seeds}", *own],
        "the built-in trainer": ["--demo", "--sweep", f"seed={seeds}"],
    }
    for name, words in sweeps.items():
        seconds = measure([TRAINMEDIC, "run", *words]).seconds
        report(
            f"a sweep of {QUEUED} runs of {name}", f"queued in {seconds:.1f} s; {waiting_cost()}"
        )
        seconds = measure([TRAINMEDIC, "queue", "--cancel-sweep", "last"]).seconds
        report("cancelling it", f"{seconds:.1f} s")
    policy = RunPolicy(is_queued=True)
    runs = [
        start(Launch(Settings(("true",), str(folder), gpus=(number % 8,)), policy=policy))
        for number in range(QUEUED)
    ]
    report(f"{QUEUED} runs queued one by one, for named GPUs", waiting_cost())
    for run in (*runs, holder):
        stop(run)


def waiting_cost() -> str:
    queued = [run for run in RunStore().listing().runs if run.status == "queued"]
    assert len(queued) == QUEUED
    return idle_cost({run.state.supervisor.pid for run in queued})


def listing() -> None:
    store = RunStore()
    model = store.listing().runs[-1].folder
    own_count = len(store.listing().runs)
    for count in (2_000, 20_000):
        for number in range(count - own_count):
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
        queue(Path(temporary))
        listing()
