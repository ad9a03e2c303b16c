"""Launches runs, does harm to Trainmedic at random, and checks that nothing was lost.

`python tests/support/fault_rounds.py ROUNDS [SEED]` runs it with every kind of harm, as root.
"""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.command_line import EXECUTABLE
from support.installs import FIRST_RELEASE, SwitchableInstall, unpacked_release
from support.other_host import BOOT_ID, ON_OTHER_HOST, can_make_other_host
from support.stand_in_driver import compile_driver
from trainmedic.launcher.host.preferences import Preferences
from trainmedic.launcher.host.process_ids import ProcessId, family
from trainmedic.launcher.runs.notices import notices
from trainmedic.launcher.runs.store import RunStore

LINES = [str(number) for number in range(1, 11)]
WORKERS = 4
# It holds a folder for each of its GPUs, which a second holder would fail to make.
TRAINER = f"""
trap '' INT
echo "$LAUNCHER" >> "started-$TRAINMEDIC_RUN_ID"
for gpu in ${{CUDA_VISIBLE_DEVICES//,/ }}; do mkdir $HOSTNAME-$gpu || touch double-booked; done
for line in {" ".join(LINES)}; do echo $line; sleep 0.1; done
for gpu in ${{CUDA_VISIBLE_DEVICES//,/ }}; do rmdir $HOSTNAME-$gpu; done
exit $0
"""


def seen_from_here(process):
    """The second host's processes differ only in their boot id."""
    return replace(process, boot_id=ProcessId.own().boot_id)


def all_runs():
    return RunStore().listing().runs


class Round:
    def __init__(self, seed, folder, driver, releases=None):
        """`releases` are the first one and today's. Without them, nothing is reinstalled."""
        self.chance, self.folder, self.releases = random.Random(seed), folder, releases
        folder.mkdir()
        os.environ["TRAINMEDIC_HOME"] = str(folder / "home")
        Preferences(free_seconds=0).save()
        self.env = os.environ | driver | {"STAND_IN_IDLE": "1", "QT_QPA_PLATFORM": "offscreen"}
        self.install = releases and SwitchableInstall(folder / "env", releases[1])
        self.launchers, self.lookers = {}, []
        self.killed, self.stopped, self.counts = set(), set(), Counter()

    def spawn(self, *words, launcher="whoever looks", is_elsewhere=False):
        program = self.install.command if self.install else [EXECUTABLE]
        with (self.folder / "output").open("a") as output:
            return subprocess.Popen(
                [*(ON_OTHER_HOST if is_elsewhere else ()), *program, *words],
                env=self.env | {"LAUNCHER": launcher},
                cwd=self.folder,
                stdout=output,
                stderr=output,
            )

    def launch(self, *, size=1, is_elsewhere=False):
        name = f"launcher{len(self.launchers)}"
        words = ["run", "--force", "--name", name, "--gpu-count", self.chance.choice("122")]
        words += ["--sweep", "seed=1,2"] if size == 2 else []
        words += ["--", "bash", "-c", TRAINER, self.chance.choice("03")]
        self.launchers[name] = self.spawn(*words, launcher=name, is_elsewhere=is_elsewhere), size

    def play(self):
        harms = [self.kill_a_launcher, self.stop_a_run, *[self.kill_a_supervisor] * 4]
        harms += [self.look_from_elsewhere] if can_make_other_host() else []
        harms += [self.reinstall] if self.install else []
        opening = self.chance.choice(["sweep", "sweep", "two", "two hosts", "upgrade"])
        if opening == "upgrade" and self.install:
            self.upgrade()
        elif opening == "sweep":
            self.launch(size=2)
        else:
            self.launch()
            self.launch(is_elsewhere=opening == "two hosts" and can_make_other_host())
        self.counts[f"opened with {opening}"] += 1
        window = self.spawn() if self.chance.random() < 0.1 else None
        while not all_runs() and any(item.poll() is None for item, _ in self.launchers.values()):
            time.sleep(0.005)
        for _ in range(self.chance.randint(2, 4)):
            time.sleep(self.chance.choice([0.02, 0.3, 1.5]) * self.chance.expovariate(1))
            harm = self.chance.choice(harms)
            self.counts[harm.__name__] += bool(harm())
        if window:
            window.kill()
            self.lookers.append(window)
            self.counts["kill_the_window"] += 1
        self.wait_for_the_end()
        self.check()
        return self.counts

    def upgrade(self):
        self.install.switch(self.releases[0])
        self.launch(size=2)
        assert self.launchers["launcher0"][0].wait() == 0
        self.install.switch(self.releases[1])
        if self.chance.random() < 0.5:
            self.launch()

    def kill_a_launcher(self):
        alive = [item for item, _ in self.launchers.values() if item.poll() is None]
        if alive:
            self.chance.choice(alive).kill()
        return alive

    def kill_a_supervisor(self):
        """That is the launcher at first, and then the keeper."""
        processes = [seen_from_here(run.state.supervisor) for run in all_runs() if run.is_live]
        if alive := [process for process in processes if process.is_alive()]:
            self.killed.add(victim := self.chance.choice(alive))
            victim.send(signal.SIGKILL)
        return alive

    def stop_a_run(self):
        if live := [run for run in all_runs() if run.is_live]:
            self.stopped.add(run_id := self.chance.choice(live).id)
            self.lookers.append(self.spawn("stop", run_id))
        return live

    def look_from_elsewhere(self):
        """It lists the runs, and tries to delete one that still has to run."""
        waiting = [run for run in all_runs() if run.status == "queued" and run.is_here]
        self.spawn("list", is_elsewhere=True).wait()
        for run in waiting[:1]:
            copy = self.folder / "copy"
            with suppress(shutil.Error):  # a temporary file went meanwhile, and the rest is copied
                shutil.copytree(self.folder / "home", copy, symlinks=True)
            # In the copy, it cannot end while `delete` starts.
            if not json.loads((copy / "runs" / run.id / "state.json").read_text())["ending"]:
                command = [*ON_OTHER_HOST, EXECUTABLE, "delete", run.id]
                env = self.env | {"TRAINMEDIC_HOME": str(copy)}
                result = subprocess.run(command, env=env, capture_output=True, check=False)
                assert b"Stop it first" in result.stderr, result
            shutil.rmtree(copy)
        return True

    def reinstall(self):
        self.install.switch(None)
        time.sleep(self.chance.uniform(0.1, 2))
        self.install.switch(self.releases[1])
        return True

    def wait_for_the_end(self):
        deadline, launchers = time.monotonic() + 180, [item for item, _ in self.launchers.values()]
        for process in launchers:
            process.wait()
        if any((self.folder / "home").glob("new/*.complete")):
            self.spawn("list").wait()
        while busy := [run for run in all_runs() if run.is_live or self.is_supervised(run)]:
            assert time.monotonic() < deadline, busy
            for run in [run for run in busy if not self.is_supervised(run)][:1]:
                is_elsewhere = run.state.supervisor.boot_id == BOOT_ID
                self.spawn("list", is_elsewhere=is_elsewhere).wait()  # any look attends to them
            time.sleep(0.2)
        for process in self.lookers:
            process.wait()

    def is_supervised(self, run):
        return seen_from_here(run.state.supervisor).is_alive()

    def check(self):
        runs, problems = RunStore().listing()
        assert problems == []
        assert not (self.folder / "double-booked").exists()
        for name, (process, size) in self.launchers.items():
            own = [run for run in runs if run.name.startswith(name)]
            assert len(own) in ({size} if process.returncode == 0 else {0, size}), (name, own)
            for run in own:
                self.check_run(run, name)
                self.counts[f"runs {run.status}"] += 1

    def check_run(self, run, launcher):
        marker = self.folder / f"started-{run.id}"
        starts = marker.read_text().splitlines() if marker.exists() else []
        if run.status == "stopped":
            assert run.id in self.stopped, run
        else:
            assert starts, run
            true_status = "succeeded" if run.settings.command[3] == "0" else "failed"
            assert run.status in {true_status, "lost"}, run
            # Only its parent can learn how a process ended.
            assert run.status != "lost" or self.killed, run
        if run.host is None and any(item.id == "changed-environment" for item in notices(run)):
            launcher = "whoever looks"  # the first release stored no environment
        assert starts in ([], [launcher]), (starts, run)
        assert run.log.read_text().split() == (LINES if starts else []), run
        assert not family([], run.id)
        for record in run.folder.glob("*.json"):
            assert json.loads(record.read_text())["format"] == 1


def fault_rounds(rounds, seed, folder, releases=None):
    driver, counts = compile_driver(folder), Counter()
    for number in range(rounds):
        counts += Round(f"{seed}-{number}", folder / f"round-{number}", driver, releases).play()
    return counts


def unpacked_releases(folder):
    return unpacked_release(folder / "first", FIRST_RELEASE), unpacked_release(folder / "today")


def _play_and_report(folder, driver, releases, seed):
    """A round that fails keeps its folder."""
    try:
        counts = Round(seed, folder / seed, driver, releases).play()
    except Exception:
        print(f"FAILED {folder / seed}\n{traceback.format_exc()}", flush=True)
        return Counter(failed_rounds=1)
    shutil.rmtree(folder / seed, ignore_errors=True)
    return counts + Counter(rounds=1)


def main(rounds, seed):
    folder, total = Path(tempfile.mkdtemp(prefix="rounds-")), Counter()
    play = partial(_play_and_report, folder, compile_driver(folder), unpacked_releases(folder))
    with ProcessPoolExecutor(WORKERS) as pool:
        for number, counts in enumerate(pool.map(play, (f"{seed}-{n}" for n in range(rounds))), 1):
            total += counts
            if number % 25 == 0 or number == rounds:
                print(time.strftime("%H:%M:%S"), dict(sorted(total.items())), flush=True)
    if total["failed_rounds"]:
        sys.exit(1)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main(int(sys.argv[1]), "".join(sys.argv[2:]) or "seed")
