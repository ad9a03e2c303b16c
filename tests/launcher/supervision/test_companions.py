"""Companions and a set-up snippet's jobs, as real processes under a real supervisor."""

import json
import signal
import socket
import sys
import venv
from dataclasses import replace

import pytest
from support.command_line import trainmedic
from support.companion_runs import (
    HOLD,
    SERVER,
    VLLM_MEMORY,
    asking,
    phases,
    processes_in,
    server,
    shell_companion,
    start_beside,
    write_swift,
)
from support.shell_runs import ended, eventually, start_script, status_of

from trainmedic.launcher.actions.fix import choose_fix, fix_launch
from trainmedic.launcher.actions.launch import launch
from trainmedic.launcher.diagnosis.of_run import diagnose_run
from trainmedic.launcher.runs.companion_states import companion_log, ended_jobs
from trainmedic.launcher.runs.record import Run, RunPolicy
from trainmedic.launcher.settings.companion import Companion
from trainmedic.launcher.supervision.reattach import reattach
from trainmedic.launcher.supervision.stop import leftovers, stop


def log_of(run, name="server"):
    return companion_log(run.folder, name).read_text()


@pytest.mark.slow
def test_the_trainer_starts_once_each_is_ready_and_they_end_with_it(tmp_path):
    venv.create(tmp_path / "other")
    second = shell_companion(
        'echo "$VIRTUAL_ENV $PWD $OWN $SHARED $SET_UP [$NPROC_PER_NODE]"; sleep 0.3; touch up; '
        "printf 'is up'; exec sleep 600",
        "second",
        env={"OWN": "own"},
        ready="log:is up",
        interpreter=str(tmp_path / "other/bin/python"),
        folder="other",
    )
    run = start_beside(
        f"{asking('/')}; ls other/up; echo $NPROC_PER_NODE $OWN; kill -USR2 $$",
        tmp_path,
        server("--loading", "0.5", "--worker", "pids", gpus=()),
        second,
        env={"SHARED": "shared", "NPROC_PER_NODE": "4"},
        pre_command="echo once >> set-up; export SET_UP=set-up",
    )
    run = ended(run)
    assert run.log.read_text().splitlines()[-3:] == ["loaded", "other/up", "4"]
    assert (run.exit_code, phases(run)) == (-signal.SIGUSR2, ["ended", "ended"])
    assert log_of(run, "second").startswith(f"{tmp_path}/other " * 2 + "own shared set-up []")
    assert "gpus=\n" in log_of(run)
    assert (tmp_path / "set-up").read_text() == "once\n"
    assert (processes_in(tmp_path / "pids"), leftovers(run)) == ([None, None], [])


@pytest.mark.parametrize("loading", ["0", "600"], ids=["while it trains", "while it waits"])
def test_stop_ends_them_and_blames_none(tmp_path, loading):
    script = f"trap 'touch saved; exit' INT; {HOLD}"
    run = start_beside(script, tmp_path, server("--loading", loading, "--worker", "pids"))
    has_trainer = loading == "0"
    eventually(lambda: phases(run) and "serving" in log_of(run))
    eventually(lambda: (tmp_path / "started").exists() == has_trainer)
    run = stop(run)
    assert (run.status, phases(run), diagnose_run(run)) == ("stopped", ["ended"], ())
    assert processes_in(tmp_path / "pids") == [None, None]
    assert (tmp_path / "saved").exists() == has_trainer


def test_a_death_leads_the_findings_and_the_trainers_error_follows(tmp_path):
    dying = asking(f"/raise/{VLLM_MEMORY.replace(' ', '%20')}")
    run = ended(start_beside(f"{dying}; sleep 0.3; {asking('/')}", tmp_path, server()))
    cause, *others = diagnose_run(run)
    assert (run.status, cause.id) == ("failed", "vllm-free-memory-at-start")
    assert cause.evidence.file == str(companion_log(run.folder, "server"))
    assert VLLM_MEMORY in log_of(run).splitlines()[cause.evidence.line - 1]
    assert "Connection refused" in cause.follow_ups[-1].text
    assert [item.id for item in others] == []


@pytest.mark.slow
def test_a_death_ends_a_trainer_that_would_wait_for_ever_even_without_a_supervisor(tmp_path):
    script = f"trap 'exit 0' TERM; {HOLD}"
    run = start_beside(script, tmp_path, server("--worker", "pids"))
    eventually((tmp_path / "started").exists)
    run.state.supervisor.send(signal.SIGKILL)
    eventually(lambda: not run.state.supervisor.is_alive())
    reattach()
    assert (status_of(run), phases(run)) == ("running", ["ready"])
    processes_in(tmp_path / "pids")[0].send(signal.SIGKILL)
    run = ended(run)
    cause = diagnose_run(run)[0]
    assert (run.status, cause.id, cause.kind) == ("failed", "companion-died", "interrupted")
    assert [item.id for item in diagnose_run(run)] == ["companion-died"]
    assert (processes_in(tmp_path / "pids"), leftovers(run)) == ([None, None], [])


def test_a_fix_changes_the_companion_and_the_relaunch_works(tmp_path):
    command = (str(write_swift(tmp_path)), "rollout", "--port", "<port:main>")
    rollout = Companion("rollout", command, ready="<port:main>")
    failed = ended(start_beside("touch started", tmp_path, rollout))
    assert (failed.status, (tmp_path / "started").exists()) == ("failed", False)
    finding, fix = choose_fix(failed)
    option = "companion:rollout.vllm_gpu_memory_utilization"
    assert (fix.changes, fix.before, fix.safety) == ({option: "0.35"}, {option: "0.9"}, "safe")
    run = ended(launch(fix_launch(failed, finding, fix)).runs[0])
    assert (run.status, run.settings.command) == ("succeeded", failed.settings.command)


def test_one_that_is_not_ready_in_time_is_ended_and_gets_a_longer_limit(tmp_path):
    slow = shell_companion("echo loading; exec sleep 600", ready="log:ready", ready_seconds=0.4)
    run = ended(start_beside("touch started", tmp_path, slow))
    finding, fix = choose_fix(run)
    assert (finding.id, finding.evidence.text) == ("companion-not-ready", "loading")
    assert fix_launch(run, finding, fix).settings.companions == (replace(slow, ready_seconds=1.2),)
    assert ((tmp_path / "started").exists(), leftovers(run)) == (False, [])


def test_another_server_on_its_port_is_not_taken_for_it(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as other:
        own = shell_companion("touch started", ready=str(other.getsockname()[1]))
        run = ended(start_beside("touch started", tmp_path, own))
    assert [item.id for item in diagnose_run(run)] == ["companion-port-taken"]
    assert (run.status, (tmp_path / "started").exists()) == ("failed", False)


def test_the_trainers_own_error_stays_first_and_the_noise_of_ending_is_ignored(tmp_path):
    noisy = shell_companion(
        "trap 'echo RuntimeError: CUDA out of memory; exit 1' TERM; echo up; "
        "while :; do sleep 0.05; done",  # it must not end just because its child was ended first
        ready="log:up",
    )
    run = ended(
        start_beside("exit 3", tmp_path, replace(noisy, is_optional=True), server(name="b"))
    )
    assert "CUDA out of memory" in log_of(run)
    assert [item.id for item in diagnose_run(run)] == ["exit-status"]


def test_one_that_dies_just_after_the_trainer_is_not_blamed_for_its_error(tmp_path):
    following = shell_companion(
        "until [ -s pid ]; do sleep 0.05; done; while [ -e /proc/$(cat pid) ]; do sleep 0.05; done"
    )
    crash = f"echo $$ > pid; exec {sys.executable} -S -c '1 / 0'"
    cause, second = diagnose_run(ended(start_beside(crash, tmp_path, following)))
    assert "ZeroDivisionError" in cause.evidence.text
    assert (second.id, second.severity) == ("companion-died", "warning")


def test_a_killed_leader_takes_the_trainer_and_the_companions_along(tmp_path):
    run = start_beside(f"echo $$ > pids; {HOLD}", tmp_path, shell_companion("exec sleep 600"))
    eventually((tmp_path / "started").exists)
    run.state.trainer.send(signal.SIGKILL)
    run = ended(run)
    assert (run.status, processes_in(tmp_path / "pids"), leftovers(run)) == ("failed", [None], [])


def test_a_server_that_outlives_its_engine_explains_the_trainers_failure(tmp_path):
    crash = f"{sys.executable} -S -c 'raise ValueError(\"{VLLM_MEMORY}\")'"
    outliving = shell_companion(f"{crash}; echo up; exec sleep 600", ready="log:up")
    run = ended(
        start_beside(
            asking("/").replace("main", "x"), tmp_path, replace(outliving, env={"PORT": "<port:x>"})
        )
    )
    assert [item.id for item in diagnose_run(run)] == ["vllm-free-memory-at-start"]


def test_the_run_goes_on_without_an_optional_one_and_notifies(tmp_path):
    trainmedic("config", "notify_command", f"cat >> {tmp_path}/told")
    optional = shell_companion(
        "until [ -e started ]; do sleep 0.05; done; exit 5", is_optional=True
    )
    run = start_beside(HOLD, tmp_path, optional)
    told = json.loads(
        eventually(lambda: (tmp_path / "told").exists() and (tmp_path / "told").read_text())
    )
    assert (told["status"], told["findings"][0]["id"]) == ("running", "companion-died")
    assert (told["companions"][0]["status"], told["companions"][0]["exit_code"]) == ("died", 5)
    (tmp_path / "go").touch()
    run = ended(run)
    assert (run.status, [item.severity for item in diagnose_run(run)]) == ("succeeded", ["warning"])


@pytest.mark.slow
def test_no_file_holds_a_companions_secret_and_a_queued_run_still_gets_it(tmp_path, home):
    key, token = "Zx81kQpL0aa7Vt3mWq9s", "hf_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3o"
    telling = Companion(
        "server",
        (
            "bash",
            "-c",
            'echo "$2 $HF_TOKEN" > seen; echo up; exec sleep 600',
            "-",
            "--api-key",
            key,
        ),
        {"HF_TOKEN": token},
        ready="log:up",
    )
    first = start_beside(HOLD, tmp_path, policy=RunPolicy(is_queued=True))
    run = start_beside("true", tmp_path, telling, policy=RunPolicy(is_queued=True))
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert (key.encode() in stored, token.encode() in stored) == (False, False)
    (tmp_path / "go").touch()
    assert (ended(first).status, ended(run).status) == ("succeeded", "succeeded")
    assert (tmp_path / "seen").read_text() == f"{key} {token}\n"


def test_a_snippets_server_that_dies_leads_where_the_trainer_only_lost_it(tmp_path):
    snippet = (
        "trap 'touch cleaned' EXIT\n"
        "true &\nwait $!\n"
        "(until [ -e started ]; do sleep 0.05; done; exit 7) > server.log 2>&1 &"
    )
    run = start_script(f"{HOLD}; exit 1", tmp_path, pre_command=snippet)
    (warning,) = eventually(lambda: diagnose_run(Run.load(run.folder)))
    assert (warning.id, warning.severity, status_of(run)) == (
        "setup-job-died",
        "warning",
        "running",
    )
    assert (warning.values["exit_code"], "server.log" in warning.values["command"]) == (7, True)
    (tmp_path / "go").touch()
    run = ended(run)
    cause = diagnose_run(run)[0]
    assert (run.exit_code, cause.id, cause.severity) == (1, "setup-job-died", "error")
    assert (tmp_path / "cleaned").exists()


def test_a_snippet_that_waits_for_its_dead_server_says_so(tmp_path):
    snippet = (
        f"serve() {{ {' '.join(SERVER)} --port wrong --api-key Zx81kQpL0aa7Vt3mWq9s 2>&1 | cat & }}\n"
        "set -u; serve\nuntil [ -e never ]; do sleep 0.05; done"
    )
    run = start_script("true", tmp_path, pre_command=snippet)
    (job,) = eventually(lambda: ended_jobs(run.folder))
    assert ("companion_server.py" in job.command, "Zx81k" in job.command) == (True, False)
    assert [item.id for item in diagnose_run(Run.load(run.folder))] == ["setup-job-died"]
    assert stop(run).status == "stopped"


def test_a_job_that_dies_at_once_is_noticed_and_those_that_the_snippet_awaits_are_not(tmp_path):
    snippet = "for i in 1 2; do sleep 0.05 & done; wait\nread x < <(false) || :\nno-such-program &"
    run = ended(start_script("sleep 0.3", tmp_path, pre_command=snippet))
    (warning,) = diagnose_run(run)
    assert (run.status, warning.severity) == ("succeeded", "warning")
    assert warning.values == {"exit_code": 127, "command": "no-such-program"}


def test_stop_interrupts_a_trainer_beside_a_snippets_job(tmp_path):
    script = f"trap 'sleep 0.3; touch saved; exit' INT; {HOLD}"
    run = start_script(script, tmp_path, pre_command="sleep 600 &\necho $! > pids")
    eventually((tmp_path / "started").exists)
    run = stop(run)
    assert ((tmp_path / "saved").exists(), processes_in(tmp_path / "pids")) == (True, [None])
    assert diagnose_run(run) == ()
