"""Kills launchers, windows and supervisors at random, and checks what must hold after them.

`python tests/support/fault_rounds.py ROUNDS [SEED]` runs it by hand.
"""

import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from trainmedic.launcher.supervision.attendance import attended_runs

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.command_line import EXECUTABLE, trainmedic
from support.stand_in_driver import compile_driver
from trainmedic.launcher.host.process_ids import family
from trainmedic.launcher.runs.store import RunStore

LINES = 30
# It holds a folder for each of its GPUs, which a second holder would fail to make.
TRAINER = f"""
touch "started-$TRAINMEDIC_RUN_ID"
for gpu in ${{CUDA_VISIBLE_DEVICES//,/ }}; do mkdir gpu$gpu || touch double-booked; done
for line in $(seq {LINES}); do echo $line; sleep 0.02; done
for gpu in ${{CUDA_VISIBLE_DEVICES//,/ }}; do rmdir gpu$gpu; done
touch "ended-$TRAINMEDIC_RUN_ID"; exit $0
"""


def one_round(chance, folder, env):
    store, killed = RunStore(), 0

    def spawn(*words):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return subprocess.Popen([EXECUTABLE, *words], env=os.environ | env, cwd=folder, **quiet)

    window = spawn()
    launchers = [
        spawn(
            "run",
            "--gpu-count",
            chance.choice("112"),
            "--",
            "bash",
            "-c",
            TRAINER,
            chance.choice("03"),
        )
        for _ in range(3)
    ]
    while not attended_runs() and any(process.poll() is None for process in launchers):
        time.sleep(0.005)
    for _ in range(chance.randint(2, 6)):
        time.sleep(chance.expovariate(4))
        supervisors = [run.state.supervisor for run in attended_runs()]
        if chance.random() < 0.3:
            chance.choice([window, *launchers]).kill()
        elif supervisors:
            chance.choice(supervisors).send(signal.SIGKILL)  # at first, that is its launcher
            killed += 1
    window.kill()
    for process in (window, *launchers):
        process.wait()
    deadline = time.monotonic() + 90
    while attended_runs():
        assert time.monotonic() < deadline, attended_runs()
        if any(not run.state.supervisor.is_alive() for run in attended_runs()):
            trainmedic("queue", env=env)  # any look at the runs re-attaches them
        time.sleep(0.1)

    runs, problems = store.listing()
    assert problems == []
    assert not (folder / "double-booked").exists()
    for run in runs:
        assert (folder / f"started-{run.id}").exists() == (folder / f"ended-{run.id}").exists()
        is_started = (folder / f"started-{run.id}").exists()
        assert run.log.read_text().split() == (
            [str(n + 1) for n in range(LINES)] if is_started else []
        )
        true_status = "succeeded" if run.settings.command[-1] == "0" else "failed"
        assert run.status in ({true_status, "lost"} if is_started else {"lost"}), run
        assert not family([], run.id)
        for record in run.folder.glob("*.json"):
            assert json.loads(record.read_text())["format"] == 1
        store.delete(run)
    return len(runs), killed, sum(run.status == "lost" for run in runs)


def fault_rounds(rounds, seed, folder):
    env = compile_driver(folder) | {"STAND_IN_IDLE": "1", "QT_QPA_PLATFORM": "offscreen"}
    trainmedic("config", "free_seconds", "0")
    results = [
        one_round(random.Random(f"{seed}-{number}"), folder, env) for number in range(rounds)
    ]
    return dict(zip(("runs", "kills", "lost"), map(sum, zip(*results, strict=True)), strict=True))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        os.environ["TRAINMEDIC_HOME"] = f"{name}/home"
        print(fault_rounds(int(sys.argv[1]), "".join(sys.argv[2:]), Path(name)))
