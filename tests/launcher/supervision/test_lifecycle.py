import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from support.command_line import trainmedic
from support.shell_runs import ended, eventually, start_script

from trainmedic.launcher.actions.fix import fix_launch
from trainmedic.launcher.actions.request import Launch
from trainmedic.launcher.actions.start import start
from trainmedic.launcher.diagnosis.fix_outcome import fix_outcome
from trainmedic.launcher.diagnosis.of_run import diagnose_run
from trainmedic.launcher.host.process_ids import ProcessId
from trainmedic.launcher.runs.record import Run
from trainmedic.launcher.runs.state import State
from trainmedic.launcher.runs.store import RunStore
from trainmedic.launcher.settings import Settings
from trainmedic.launcher.supervision import processes as run_processes
from trainmedic.launcher.supervision.stop import stop

UNTIL_TOLD = "until [ -e go ]; do sleep 0.05; done; echo finished"
CRASH = "ulimit -c 0; kill -SEGV $$"
# A sitecustomize.py that kills the supervisor at the record which names its trainer.
DIES_AT_THE_RECORD = """
import os
def replace(source, target, real=os.replace):
    is_fatal = str(target).endswith("state.json") and '"trainer": {' in open(source).read()
    if not is_fatal or os.environ["DIES"] == "after":
        real(source, target)
    if is_fatal and not os.path.exists(os.environ["DIED"]):
        os.mkdir(os.environ["DIED"])
        os.kill(os.getpid(), 9)
os.replace = replace
"""
ENDS_ITS_OWN_GROUP = """
import os, pathlib
from trainmedic.launcher.host.process_ids import ProcessId
from trainmedic.launcher.supervision.processes import end_processes
if os.fork():
    os.wait()
else:
    print(end_processes(pathlib.Path.cwd(), ProcessId.nobody(), ProcessId.of(os.getppid())))
"""


def printed_processes(run, count):
    eventually(lambda: run.log.read_text().count("\n") >= count)
    processes = [ProcessId.of(int(pid)) for pid in run.log.read_text().split()]
    assert all(processes)
    return processes


def kill_supervisor(run):
    run.state.supervisor.send(signal.SIGKILL)
    eventually(lambda: not run.state.supervisor.is_alive())


@pytest.fixture
def bystander():
    with subprocess.Popen(["sleep", "600"]) as process:
        yield process
        process.kill()


def test_a_run_outlives_its_launcher(tmp_path):
    started = trainmedic("run", "--json", "--", "bash", "-c", UNTIL_TOLD, cwd=tmp_path).json
    run = RunStore().find(started["id"])
    assert run.status == "running"
    (tmp_path / "go").touch()
    assert (ended(run).status, run.log.read_text()) == ("succeeded", "finished\n")
    assert not Path(run.added_env["RAY_TMPDIR"]).exists()


@pytest.mark.parametrize(
    ("script", "status", "exit_code", "findings"),
    [
        ("true", "succeeded", 0, []),
        ("exit 3", "failed", 3, ["exit-status"]),
        ("kill -KILL $$", "failed", -9, ["signal"]),
        (CRASH, "failed", -11, ["native-crash"]),
    ],
)
def test_the_ending_is_recorded(tmp_path, script, status, exit_code, findings):
    run = ended(start_script(f"cat; pwd; echo error >&2; {script}", tmp_path))
    assert (run.status, run.exit_code) == (status, exit_code)
    assert run.log.read_text() == f"{tmp_path}\nerror\n"
    assert [finding.id for finding in diagnose_run(run)] == findings


def test_a_file_that_the_system_cannot_execute_fails_with_the_reason(tmp_path):
    (tmp_path / "train").touch(mode=0o700)
    run = ended(start(Launch(Settings(("./train",), str(tmp_path)))))
    assert (run.status, run.exit_code) == ("failed", 126)
    assert "Exec format error" in diagnose_run(run)[0].evidence.text


def test_a_fix_that_fails_the_same_way_says_so(tmp_path):
    failed = ended(start_script(CRASH, tmp_path, "crash"))
    (finding,) = diagnose_run(failed)
    child = ended(start(fix_launch(failed, finding, finding.fixes[0])))
    assert (child.name, child.parent) == ("crash-fix", failed.id)
    assert child.settings.env == {"PYTHONFAULTHANDLER": "1"}
    assert fix_outcome(child, diagnose_run(child)) == "same-failure"


def test_stop_ends_the_whole_tree_and_nothing_else(tmp_path, bystander):
    script = "(setsid env -i sleep 600 & echo $!); sh -c 'echo $$; exec sleep 600'; true"
    run = start_script(script, tmp_path)
    processes = [run.state.trainer, *printed_processes(run, 2)]
    assert stop(run).status == "stopped"
    assert [process for process in processes if process.is_alive()] == []
    assert bystander.poll() is None


def test_stop_lets_the_trainer_wind_down(tmp_path):
    run = start_script(f"trap 'echo saved; exit 0' INT; echo $$; {UNTIL_TOLD}", tmp_path)
    printed_processes(run, 1)
    assert stop(run).status == "stopped"
    assert run.log.read_text().endswith("saved\n")


def test_the_interrupt_reaches_a_child_that_is_newer_than_the_list(tmp_path, monkeypatch):
    command = ["bash", "-c", "sh -c 'echo $$; exec sleep 30'; touch went-on"]
    with subprocess.Popen(
        command, cwd=tmp_path, stdout=subprocess.PIPE, start_new_session=True
    ) as shell:
        child, members = ProcessId.of(int(shell.stdout.readline())), run_processes.members
        monkeypatch.setattr(run_processes, "members", lambda *given: members(*given) - {child})
        run_processes.end_processes(tmp_path, ProcessId.nobody(), ProcessId.of(shell.pid))
    assert shell.returncode == -signal.SIGINT
    assert not child.is_alive()
    assert not (tmp_path / "went-on").exists()


def test_a_process_that_ends_its_own_group_is_not_interrupted(tmp_path):
    result = subprocess.run(
        [sys.executable, "-c", ENDS_ITS_OWN_GROUP],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        start_new_session=True,
        check=False,
    )
    assert (result.returncode, result.stdout) == (-signal.SIGINT, "[]\n")


@pytest.mark.slow
def test_stopping_an_ended_run_ends_its_leftovers_and_keeps_its_status(tmp_path):
    run = ended(start_script("setsid -f sh -c 'echo $$; exec sleep 600'; exit 1", tmp_path))
    (leftover,) = printed_processes(run, 1)
    assert stop(run).status == "failed"
    assert not leftover.is_alive()


def test_without_its_supervisor_a_run_goes_on_and_is_then_lost(tmp_path):
    run = start_script(UNTIL_TOLD, tmp_path)
    kill_supervisor(run)
    assert Run.load(run.folder).status == "running"
    (tmp_path / "go").touch()
    run = ended(run)
    assert (run.status, run.exit_code) == ("lost", None)
    assert [(item.id, item.evidence.text) for item in diagnose_run(run)] == [("lost", "finished")]
    Path(run.added_env["RAY_TMPDIR"]).rmdir()


@pytest.mark.parametrize(("moment", "log"), [("before", ""), ("after", "trained\n")])
def test_a_trainer_starts_only_and_always_once_it_is_on_record(tmp_path, monkeypatch, moment, log):
    (tmp_path / "sitecustomize.py").write_text(DIES_AT_THE_RECORD)
    for name, value in {"PYTHONPATH": tmp_path, "DIES": moment, "DIED": tmp_path / "died"}.items():
        monkeypatch.setenv(name, str(value))
    run = ended(start_script("echo trained", tmp_path))
    assert (tmp_path / "died").exists()
    assert (run.status, run.log.read_text()) == ("lost", log)
    Path(run.added_env["RAY_TMPDIR"]).rmdir()


def test_without_its_supervisor_a_run_can_still_be_stopped(tmp_path):
    run = start_script("(setsid sleep 600 & echo $!); exec sleep 600", tmp_path)
    (detached,) = printed_processes(run, 1)
    kill_supervisor(run)
    assert stop(run).status == "stopped"
    assert not detached.is_alive()
    assert not run.state.trainer.is_alive()
    Path(run.added_env["RAY_TMPDIR"]).rmdir()


@pytest.mark.parametrize("earlier", [{"start_ticks": 1}, {"boot_id": "an earlier boot"}])
def test_a_reused_pid_fools_nothing(tmp_path, bystander, earlier):
    run = ended(start_script("true", tmp_path))
    former_owner = replace(ProcessId.of(bystander.pid), **earlier)
    State(former_owner, former_owner).save(run.folder)
    assert stop(run).status == "lost"
    assert bystander.poll() is None
