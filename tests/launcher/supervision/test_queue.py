import signal
import sys
import time

import pytest
from support.command_line import trainmedic
from support.fault_rounds import fault_rounds
from support.shell_runs import ended, eventually, start_with_policy, status_of
from support.stand_in_driver import compile_driver

from trainmedic.launcher.actions.request import Launch
from trainmedic.launcher.actions.start import start
from trainmedic.launcher.diagnosis.of_run import diagnose_run
from trainmedic.launcher.host.process_ids import ProcessId
from trainmedic.launcher.runs.record import Run, RunPolicy
from trainmedic.launcher.runs.store import RunStore
from trainmedic.launcher.settings import Settings
from trainmedic.launcher.supervision import queue
from trainmedic.launcher.supervision.attendance import live_runs
from trainmedic.launcher.supervision.start_supervisor import launch_spec, start_supervisor
from trainmedic.launcher.supervision.stop import stop

HOLD = "echo gpus=$CUDA_VISIBLE_DEVICES; until [ -e go ]; do sleep 0.05; done"


def why(run):
    return queue.Queue.load().why_waiting(run.id)


@pytest.fixture
def with_gpus(tmp_path):
    """Queues a run on a machine with three idle cards, and the processes listed in a file."""
    env = compile_driver(tmp_path) | {
        "STAND_IN_GPUS": "3",
        "STAND_IN_IDLE": "1",
        "STAND_IN_PROCESSES": str(tmp_path / "processes"),
    }
    trainmedic("config", "free_seconds", "0")

    def add(*flags):
        answer = trainmedic(
            "run", "--json", "--queue", *flags, "--", "bash", "-c", HOLD, env=env, cwd=tmp_path
        ).json
        return RunStore().find(answer["id"]) if "id" in answer else answer["error"]

    return add


@pytest.mark.slow
def test_without_gpus_runs_go_one_at_a_time_in_a_changeable_order_and_past_a_failure(tmp_path):
    scripts = {"first": HOLD + "; exit 1", "second": "true", "third": "true", "dropped": "true"}
    runs = {
        name: start_with_policy(f"echo {name} >> order; {script}", tmp_path, name, is_queued=True)
        for name, script in scripts.items()
    }
    eventually(lambda: "first is running" in why(runs["second"]))
    assert [
        item["name"] for item in trainmedic("queue", "--json", "--move", "third", "1").json["queue"]
    ] == ["third", "second", "dropped"]
    assert stop(runs["dropped"]).status == "stopped"
    (tmp_path / "go").touch()
    assert [ended(run).status for run in runs.values()] == [
        "failed",
        "succeeded",
        "succeeded",
        "stopped",
    ]
    assert (tmp_path / "order").read_text().split() == ["first", "third", "second"]


@pytest.mark.slow
def test_no_gpu_goes_to_two_runs_nor_one_that_is_busy_or_not_allowed(with_gpus, tmp_path):
    trainmedic("config", "allowed_gpus", "1,2")
    (tmp_path / "processes").write_text("2 1\n")
    assert "may not use GPU 0" in with_gpus("--gpus", "0")
    assert "may use 2" in with_gpus("--gpu-count", "3")
    first, second = with_gpus(), with_gpus()
    eventually(lambda: first.log.read_text() == "gpus=1\n" and "Idle now: none" in why(second))
    assert status_of(second) == "queued"
    (tmp_path / "processes").write_text("")
    eventually(lambda: second.log.read_text() == "gpus=2\n")
    assert Run.load(second.folder).gpus == (2,)


@pytest.mark.slow
def test_a_run_that_waits_for_a_named_gpu_lets_others_pass(with_gpus, tmp_path):
    (tmp_path / "processes").write_text("0 1\n")
    named, anywhere = with_gpus("--gpus", "0,1"), with_gpus()
    eventually(lambda: anywhere.log.read_text() == "gpus=2\n")
    assert status_of(named) == "queued"


@pytest.mark.slow
def test_a_gpu_must_have_been_free_for_the_set_time(with_gpus):
    trainmedic("config", "free_seconds", "3600")
    run = with_gpus()
    eventually(lambda: "free for 3600 s. Idle now: 0, 1, 2" in why(run))
    with queue.editing() as waiting:
        waiting.free_since = dict.fromkeys(waiting.free_since, time.time() - 3600)
    eventually(lambda: status_of(run) == "running")


@pytest.mark.slow
def test_it_is_checked_again_at_its_start_and_an_edited_file_is_flagged(tmp_path):
    start_with_policy(HOLD, tmp_path)
    for name in ("edited.py", "removed.py"):
        (tmp_path / name).write_text("print(1)")
    edited, removed = (
        start(
            Launch(
                Settings((sys.executable, name), str(tmp_path)), policy=RunPolicy(is_queued=True)
            )
        )
        for name in ("edited.py", "removed.py")
    )
    (tmp_path / "edited.py").write_text("print(2)")
    (tmp_path / "removed.py").unlink()
    (tmp_path / "go").touch()
    assert [item.title for item in diagnose_run(ended(edited))] == [
        "edited.py changed while the run was queued"
    ]
    assert (ended(removed).status, diagnose_run(ended(removed))[0].id, removed.log.read_text()) == (
        "failed",
        "missing-file",
        "",
    )


@pytest.mark.slow
def test_a_sweep_is_a_grid_with_own_outputs_that_pauses_after_two_alike_failures(tmp_path):
    command = ("bash", "-c", "echo 'ValueError: bad'; exit 1", "-", "--output_dir", "out")
    listed = trainmedic(
        "run",
        "--json",
        "--sweep",
        "lr=1,2",
        "--sweep",
        "tags=[a,b],[c]",
        "--",
        *command,
        cwd=tmp_path,
    ).json
    assert [item["command"][6:] for item in listed] == [
        ["--lr", lr, "--tags", tags] for lr in "12" for tags in ("[a,b]", "[c]")
    ]
    assert len({item["output"] for item in listed}) == 4
    runs = [RunStore().find(item["id"]) for item in listed]
    eventually(lambda: "failed of the same cause" in why(runs[2]))
    assert list(map(status_of, runs)) == ["failed", "failed", "queued", "queued"]
    trainmedic("queue", "--go-on")
    assert ended(runs[2]).status == "failed"


def test_a_sweep_with_a_member_that_would_fail_queues_nothing():
    result = trainmedic("run", "--demo", "--sweep", "tensor-parallel-size=1,3")
    assert (result.status, "tensor-parallel-size=3: Tensor parallelism 3" in result.err) == (
        1,
        True,
    )
    assert RunStore().listing().runs == []


def test_a_second_supervisor_for_one_run_gives_way(tmp_path):
    """A killed launcher's supervisor may still be starting when another is sent."""
    run = start_with_policy(f"echo once; {HOLD}", tmp_path)
    start_supervisor(run.folder, launch_spec(run, run.settings))
    assert Run.load(run.folder).state.supervisor == run.state.supervisor
    (tmp_path / "go").touch()
    assert ended(run).status == "succeeded"
    eventually(lambda: not run.state.supervisor.is_alive())
    start_supervisor(run.folder, launch_spec(run, run.settings))
    assert Run.load(run.folder).state.supervisor == run.state.supervisor
    assert run.log.read_text() == "once\ngpus=\n"


def test_a_run_that_was_taken_for_lost_as_it_started_is_booked_again(tmp_path):
    run = start_with_policy(HOLD, tmp_path)
    run.state.supervisor.send(signal.SIGKILL)
    eventually(lambda: not run.state.supervisor.is_alive())
    RunStore().unmark_live(run.id)
    start_supervisor(run.folder, launch_spec(run, run.settings))
    assert [item.id for item in live_runs()] == [run.id]


def test_entries_from_before_a_reboot_hold_no_place(tmp_path):
    with queue.editing() as waiting:
        waiting.entries.append(queue.Entry("gone", ProcessId("earlier", 1, 1), None, 1, None))
    assert queue.Queue.load().entries == []


@pytest.mark.slow
def test_random_kills_leave_no_wrong_status_lost_line_orphan_or_double_booking(tmp_path):
    assert fault_rounds(2, "ci", tmp_path)["kill_a_supervisor"] > 0
