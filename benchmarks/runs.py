"""Measures what supervisors and the queue cost, on 8 stand-in GPUs, and how long listing takes."""

import os
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

import psutil
from measuring import TRAINMEDIC, measure, measure_once, report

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
REPEATS = 3
VERL_PYTHON = Path(__file__).resolve().parents[1] / ".venvs/verl/bin/python"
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
    verl = [
        "--preset",
        "verl/grpo-1-gpu",
        "--interpreter",
        str(VERL_PYTHON),
        "--folder",
        str(folder),
    ]
    sweeps = {
        "a script": ["--sweep", f"seed={seeds}", *own],
        "the built-in trainer": ["--demo", "--sweep", f"seed={seeds}"],
        # It is forced, since that environment has no vLLM.
        "verl": [*verl, "--force", "--sweep", f"data.seed={seeds}"],
    }
    for name, words in sweeps.items():
        sweep(name, words)
    policy = RunPolicy(is_queued=True)
    runs = [
        start(Launch(Settings(("true",), str(folder), gpus=(number % 8,)), policy=policy))
        for number in range(QUEUED)
    ]
    report(f"{QUEUED} runs queued one by one, for named GPUs", waiting_cost())
    for run in (*runs, holder):
        stop(run)


def sweep(name: str, words: list[str]) -> None:
    queueing, cancelling, cost = list[float](), list[float](), ""
    for _ in range(REPEATS):
        queueing.append(measure_once([TRAINMEDIC, "run", *words]).seconds)
        cost = cost or waiting_cost()
        cancelling.append(measure_once([TRAINMEDIC, "queue", "--cancel-sweep", "last"]).seconds)
    report(
        f"a sweep of {QUEUED} runs of {name}",
        f"queued in {statistics.median(queueing):.1f} s, at first in {queueing[0]:.1f} s; {cost}; "
        f"cancelled in {statistics.median(cancelling):.1f} s",
    )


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
        listing()
        os.environ["TRAINMEDIC_HOME"] = f"{temporary}/queue"
        queue(Path(temporary))
