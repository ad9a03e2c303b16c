"""Upgrades a real install of the first release in place, while its supervisors are running."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from support.fault_rounds import fault_rounds, unpacked_releases
from support.installs import FIRST_RELEASE, borrowing_environment, build_wheel, pip
from support.shell_runs import eventually
from support.stand_in_driver import compile_driver

from trainmedic.launcher.runs.store import RunStore
from trainmedic.launcher.supervision.attendance import attended_runs
from trainmedic.launcher.supervision.processes import members
from trainmedic.launcher.supervision.queue import Queue

HOLD = "until [ -e $1 ]; do sleep 0.05; done; echo gpus=$CUDA_VISIBLE_DEVICES"


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    """Returns the first release's, and that of the files as they are now."""
    return [build_wheel(tmp_path_factory.mktemp("source"), name) for name in (FIRST_RELEASE, None)]


class Install:
    """Holds an environment of its own, which borrows this one's dependencies."""

    def __init__(self, folder, wheels):
        self.folder, (old, self._new), self.env = folder, wheels, dict(os.environ)
        borrowing_environment(folder / "env")
        self._install(old)

    def _install(self, wheel):
        pip(
            "--python",
            self.folder / "env/bin/python",
            "install",
            "--no-deps",
            "--force-reinstall",
            wheel,
        )

    def while_uninstalled(self, action):
        pip("--python", self.folder / "env/bin/python", "uninstall", "--yes", "trainmedic")
        action()
        self._install(self._new)

    def upgrade(self):
        self._install(self._new)
        assert not list(self.folder.glob("env/**/launcher/runs/supervisor.py"))

    def __call__(self, subcommand, *words):
        command = [self.folder / "env/bin/trainmedic", subcommand, "--json", *words]
        result = subprocess.run(
            command, capture_output=True, cwd=self.folder, env=self.env, check=False
        )
        assert result.stdout, result.stderr
        return json.loads(result.stdout)

    def hold(self, name, *flags, then=""):
        return self("run", "--name", name, *flags, "--", "bash", "-c", HOLD + then, "-", name)

    def release(self, name):
        (self.folder / name).touch()
        return self("watch", name)


@pytest.fixture
def install(tmp_path, wheels):
    return Install(tmp_path, wheels)


def test_old_supervisors_are_seen_stopped_and_go_on_with_their_work(install):
    install("config", "notify_command", f"(cat; echo) >> {install.folder}/heard")
    install.hold(
        "retried",
        "--retries",
        "1",
        then='; ulimit -c 0; [ -n "$PYTHONFAULTHANDLER" ] || kill -SEGV $$',
    )
    install.hold("stopped", then="; setsid -f env -i sleep 600; sleep 600")
    install.hold("queued", "--queue")
    install.upgrade()

    runs = {run.name: run for run in RunStore().listing().runs}
    assert all(".runs.supervisor " in run.state.supervisor.command() for run in runs.values())
    assert [run["status"] for run in install("list")] == ["queued", "running", "running"]

    (install.folder / "stopped").touch()
    eventually(lambda: len(members(runs["stopped"].folder, runs["stopped"].state.supervisor)) > 1)
    stopped = install("stop", "stopped")
    assert (stopped["status"], stopped["findings"]) == ("stopped", [])
    assert stopped["exit_code"] is not None  # only its own supervisor can have seen that

    assert install.release("retried")["status"] == "failed"
    assert install.release("queued")["status"] == "succeeded"
    eventually(lambda: not attended_runs())
    assert install("show", "retried-fix")["fix_outcome"] == "worked"
    heard = map(json.loads, (install.folder / "heard").read_text().splitlines())
    assert {run["name"] for run in heard} == {"retried", "retried-fix", "queued"}


def test_an_old_supervisor_in_the_queue_respects_a_new_runs_gpu(install):
    install.env |= compile_driver(install.folder) | {"STAND_IN_GPUS": "1", "STAND_IN_IDLE": "1"}
    install("config", "free_seconds", "0")
    install.hold("first", "--queue")
    install.hold("waiting", "--queue")
    install.upgrade()
    crash = f'[ -n "$PYTHONFAULTHANDLER" ] || {{ ulimit -c 0; kill -SEGV $$; }}; {HOLD}'
    install(
        "run", "--wait", "--name", "new", "--gpus", "0", "--", "bash", "-c", crash, "-", "new-fix"
    )
    assert install("fix", "new")["status"] == "running"

    install.release("first")
    looked = Queue.load().looked
    eventually(lambda: Queue.load().looked > looked)
    assert install("show", "waiting")["status"] == "queued"
    install.release("new-fix")
    assert Path(install.release("waiting")["log"]).read_text() == "gpus=0\n"


def test_a_reinstall_at_a_queued_runs_turn_loses_neither_it_nor_its_secret(install):
    install.upgrade()
    install.hold("first")
    secret = "-".join(["made", "up", "1234"])
    then = '; echo "${#SOME_API_KEY} letters"'
    run = install.hold("waiting", "--queue", "--env", f"SOME_API_KEY={secret}", then=then)

    def let_its_turn_come():
        (install.folder / "first").touch()
        eventually(lambda: "did not start" in Queue.load().why_waiting(run["id"]))

    install.while_uninstalled(let_its_turn_come)
    assert install.release("waiting")["status"] == "succeeded"
    assert f"{len(secret)} letters" in Path(run["log"]).read_text()


def test_rounds_with_upgrades_and_reinstalls_lose_nothing(tmp_path):
    counts = fault_rounds(8, "upgrade", tmp_path, unpacked_releases(tmp_path))
    assert counts["opened with upgrade"] and counts["reinstall"]


def test_stored_commands_relaunch(install, framework_python):
    failed = install("run", "--wait", "--name", "demo", "--demo", "unsafe-pickle")
    allowed = install("fix", "--trust", "--queue", "demo")
    install("stop", allowed["id"])
    python = framework_python("rllib")
    rllib = (
        "--preset",
        "rllib/ppo-cpu",
        "--interpreter",
        python,
        "--set",
        "stop.training_iteration=1",
    )
    subprocess.run(
        [install.folder / "env/bin/trainmedic", "export", "--save", "mine", *rllib],
        cwd=install.folder,
        check=True,
    )
    install.upgrade()

    assert install("show", "demo")["findings"][0]["id"] == failed["findings"][0]["id"]
    assert Path(allowed["env"]["PYTHONPATH"].split(os.pathsep)[0], "sitecustomize.py").exists()
    assert install("fix", "--trust", "--wait", "demo")["fix_outcome"] == "worked"
    assert install("run", "--wait", "--from", allowed["id"])["status"] == "succeeded"
    assert install("run", "--wait", "--preset", "mine")["status"] == "succeeded"
