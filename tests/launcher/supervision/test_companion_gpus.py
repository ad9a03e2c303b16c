"""The queue books a companion's GPUs, and waits for them."""

import shlex

import pytest
from support.command_line import trainmedic
from support.companion_runs import HOLD
from support.shell_runs import ended, eventually, status_of
from support.stand_in_driver import compile_driver

from trainmedic.launcher.runs.companion_states import companion_log
from trainmedic.launcher.runs.samples import read_header
from trainmedic.launcher.runs.store import RunStore
from trainmedic.launcher.supervision.queue import Queue

SAYS_ITS_GPUS = "echo gpus=$CUDA_VISIBLE_DEVICES"


@pytest.mark.slow
def test_the_trainer_gets_other_gpus_and_a_second_run_waits_for_the_companions(tmp_path):
    env = compile_driver(tmp_path) | {"STAND_IN_GPUS": "3", "STAND_IN_IDLE": "1"}
    trainmedic("config", "free_seconds", "0")

    def queued():
        flags = (
            *("--companion", f"rollout=bash -c {shlex.quote(f'{SAYS_ITS_GPUS}; exec sleep 600')}"),
            *("--companion-gpus", "rollout=0", "--companion-ready", "rollout=log:gpus"),
        )
        command = ("bash", "-c", f"{SAYS_ITS_GPUS}; {HOLD}")
        answer = trainmedic(
            "run", "--json", "--queue", *flags, "--", *command, env=env, cwd=tmp_path
        )
        return RunStore().find(answer.json["id"])

    first = queued()
    eventually((tmp_path / "started").exists)
    second = queued()
    assert "GPU 0" in eventually(lambda: Queue.load().why_waiting(second.id))
    assert status_of(second) == "queued"  # although GPU 2 is free for its trainer
    assert "gpus=1\n" in first.log.read_text()
    assert companion_log(first.folder, "rollout").read_text() == "gpus=0\n"
    header = eventually(lambda: read_header(first.folder))
    assert {gpu.index for gpu in header.gpus} == {0, 1}
    (tmp_path / "go").touch()
    assert (ended(first).status, ended(second).status) == ("succeeded", "succeeded")
