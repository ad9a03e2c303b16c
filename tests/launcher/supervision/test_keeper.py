import os
import secrets
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.command_line import trainmedic
from support.shell_runs import ended, eventually, start_script, start_with_policy, status_of

from trainmedic.launcher.actions.history import attend_to_runs
from trainmedic.launcher.diagnosis.of_run import diagnose_run
from trainmedic.launcher.runs.record import Run
from trainmedic.launcher.runs.store import RunStore
from trainmedic.launcher.supervision.queue import Queue
from trainmedic.launcher.supervision.stop import stop, stop_sweep

HOLD = "until [ -e go ]; do sleep 0.05; done"


@pytest.fixture(autouse=True)
def holder(tmp_path):
    """Keeps queued runs waiting until the file `go` exists."""
    return start_script(HOLD, tmp_path, "holder")


def kill_keeper(run):
    keeper = Run.load(run.folder).state.supervisor
    keeper.send(signal.SIGKILL)
    eventually(lambda: not keeper.is_alive())


def queue_sweep(folder, size, script="true"):
    seeds = ",".join(map(str, range(size)))
    words = (
        "run",
        "--json",
        "--force",
        "--sweep",
        f"seed={seeds}",
        "--",
        "bash",
        "-c",
        script,
        "-",
    )
    return [RunStore().find(item["id"]) for item in trainmedic(*words, cwd=folder).json]


def files_with(text, folder):
    return [path for path in folder.rglob("*") if path.is_file() and text in path.read_bytes()]


@pytest.mark.slow
def test_one_keeper_holds_all_runs_each_with_its_environment_and_exits_after(tmp_path, monkeypatch):
    runs = []
    for mark in "ab":
        monkeypatch.setenv("MARK", mark)
        runs.append(start_with_policy("echo $MARK", tmp_path, is_queued=True))
    (keeper,) = {run.state.supervisor for run in runs}
    (tmp_path / "go").touch()
    assert [ended(run).log.read_text() for run in runs] == ["a\n", "b\n"]
    eventually(lambda: not keeper.is_alive())


@pytest.mark.slow
def test_a_run_inherits_the_limits_of_its_own_launcher(tmp_path):
    start_with_policy("true", tmp_path, is_queued=True)
    old = os.umask(0o027)
    run = start_with_policy("umask", tmp_path, is_queued=True)
    os.umask(old)
    (tmp_path / "go").touch()
    assert ended(run).log.read_text() == "0027\n"


def test_after_a_killed_keeper_a_run_keeps_its_place_and_environment(tmp_path, home, monkeypatch):
    token = secrets.token_hex(12)
    monkeypatch.setenv("MARK", "launcher")
    monkeypatch.setenv("SOME_TOKEN", token)
    first = start_with_policy('echo "$MARK $EXTRA $SOME_TOKEN."', tmp_path, is_queued=True)
    second = start_with_policy("true", tmp_path, is_queued=True)
    assert files_with(token.encode(), home) == []
    kill_keeper(first)
    looker = {"MARK": "looker", "EXTRA": "extra", "SOME_TOKEN": None}
    listed = trainmedic("queue", "--json", env=looker).json["queue"]
    assert [item["id"] for item in listed] == [first.id, second.id]
    stop(second)
    (tmp_path / "go").touch()
    assert ended(first).log.read_text() == "launcher  .\n"
    assert [item.title for item in diagnose_run(ended(first))] == ["It starts without SOME_TOKEN"]


def test_a_run_whose_own_secret_died_with_the_keeper_waits_for_it(tmp_path, monkeypatch):
    key = secrets.token_hex(12)
    script = 'echo "${#SOME_API_KEY}"'
    run = start_with_policy(script, tmp_path, env={"SOME_API_KEY": key}, is_queued=True)
    kill_keeper(run)
    attend_to_runs()
    assert (status_of(run), "SOME_API_KEY" in Queue.load().why_waiting(run.id)) == ("queued", True)
    monkeypatch.setenv("SOME_API_KEY", key)
    attend_to_runs()
    (tmp_path / "go").touch()
    assert ended(run).log.read_text() == "24\n"


@pytest.mark.slow
def test_a_sweep_is_cancelled_as_one_and_the_other_runs_go_on(tmp_path, holder):
    runs = queue_sweep(tmp_path, 30, "sleep 600")
    other = start_with_policy("true", tmp_path, is_queued=True)
    stop(holder)
    eventually(lambda: status_of(runs[0]) == "running")
    assert trainmedic("queue", "--cancel-sweep", runs[7].name).err == "Stopped 30 runs.\n"
    assert set(map(status_of, runs)) == {"stopped"}
    assert [run.id for run in runs if ended(run).state.started] == [runs[0].id]
    assert ended(other).status == "succeeded"
    assert "neither a sweep" in trainmedic("queue", "--cancel-sweep", other.id).err


def test_a_sweep_whose_launcher_died_while_adding_it_is_completed(tmp_path, home):
    runs = queue_sweep(tmp_path, 3)
    kill_keeper(runs[0])
    (batch := home / "new" / "batch.complete").mkdir()
    for run in runs[1:]:
        run.folder.rename(batch / run.id)
        RunStore().unmark_live(run.id)
    attend_to_runs()
    assert [run.id for run in Queue.load().runs()] == [run.id for run in runs]
    assert len(stop_sweep(runs[0].policy.sweep)) == 3


def test_a_large_sweep_is_refused_for_any_one_member(tmp_path):
    sizes = ",".join(["1"] * 7 + ["3"] + ["1"] * 30)
    result = trainmedic("run", "--demo", "--sweep", f"tensor-parallel-size={sizes}")
    assert (result.status, "1 of the 38 runs" in result.err) == (1, True)
    assert [run.name for run in RunStore().listing().runs] == ["holder"]


def test_runs_launched_at_once_get_distinct_names_and_one_keeper(tmp_path):
    with ThreadPoolExecutor(20) as pool:
        runs = list(
            pool.map(lambda _: start_with_policy("true", tmp_path, is_queued=True), range(20))
        )
    assert len({run.name for run in runs}) == 20
    assert len({run.state.supervisor for run in runs}) == 1
