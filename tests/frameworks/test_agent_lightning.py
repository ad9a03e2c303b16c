"""Runs agent-lightning's real server and controller as the companions of its preset."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from support.command_line import trainmedic
from support.shell_runs import ended, eventually

from trainmedic.launcher.diagnosis.of_run import diagnose_run
from trainmedic.launcher.host.process_ids import ProcessId, variable_of
from trainmedic.launcher.runs.companion_states import companion_log, companion_states
from trainmedic.launcher.runs.store import RunStore
from trainmedic.launcher.supervision.processes import members
from trainmedic.launcher.supervision.stop import leftovers

PROJECT = Path(__file__).with_name("agent_project")
MODEL = "my models/qwen=1,5b"  # which Hydra takes only in quotes


@pytest.fixture(scope="module")
def python(framework_python):
    if sys.version_info >= (3, 12):
        return framework_python("agent-lightning")
    asking = "PYENV_VERSION=3.12 python3.12 -c 'import sys; print(sys.executable)'"
    status, base = subprocess.getstatusoutput(asking)
    if status:
        pytest.skip("agent-lightning 1.0 needs Python 3.12.")
    return framework_python("agent-lightning", base)


@pytest.fixture
def launch(python, tmp_path):
    def launched(name, *flags):
        folder = shutil.copytree(PROJECT, tmp_path / name)
        answer = trainmedic(
            *("run", "--json", "--preset", "agent-lightning/1.x-1", "--set", f"model={MODEL}"),
            *("--interpreter", python, "--folder", folder, "--env", "no_proxy=*", *flags),
            *(
                "--env",
                f"PYTHONPATH={folder}",
                "--set",
                "companion:controller.local_runner.poll_interval=0.3",
            ),
            "--force",  # verl is not installed
        )
        return RunStore().find(answer.json["id"]), folder

    return launched


def rollout_in(folder):
    return eventually(
        lambda: (folder / "rollout").exists() and (folder / "rollout").read_text(), 120
    )


def server_of(run):
    found = members(run.folder, run.state.supervisor)
    (server,) = (
        item for item in found if variable_of(item.pid, "TRAINMEDIC_COMPANION") == "server"
    )
    return server


def test_two_runs_have_their_own_port_and_key_and_the_proxy_follows_the_model(launch, home):
    (first, folder), (second, others) = launch("first"), launch("second")
    assert (rollout_in(folder), rollout_in(others)) == ("succeeded", "succeeded")
    assert f"the model was asked as {MODEL}\n" in first.log.read_text()
    server, port = server_of(first), companion_states(first.folder)[0].port
    sockets = psutil.Process(server.pid).net_connections()
    assert [tuple(item.laddr) for item in sockets if item.status == "LISTEN"] == [
        ("127.0.0.1", port)
    ]
    key, other_key = (
        variable_of(server_of(run).pid, "TRAINMEDIC_RUN_KEY") for run in (first, second)
    )
    asking = ["curl", "-s", "--noproxy", "*", "-o", os.devnull, "-w", "%{http_code}"]
    url = f"http://127.0.0.1:{port}/api/rollouts?state_in=running"
    statuses = [
        subprocess.check_output([*asking, "-H", f"x-api-key: {tried}", url], text=True)
        for tried in (key, other_key, "local")
    ]
    assert statuses == ["200", "401", "401"]
    assert key not in server.command()
    assert not any(key in path.read_text() for path in home.rglob("*.json"))

    (folder / "go").touch()
    first = ended(first)
    assert (first.status, diagnose_run(first), leftovers(first)) == ("succeeded", (), [])
    assert not ProcessId.of(server.pid)

    server_of(second).send(signal.SIGKILL)
    second = ended(second)
    (cause,) = (item for item in diagnose_run(second) if item.severity == "error")
    assert (second.status, cause.id) == ("failed", "companion-died")
    assert cause.values["companion"] == "server"


def test_a_proxy_with_another_model_fails_the_agent_as_the_check_says(launch):
    run, folder = launch("run", "--set", "companion:server.default_proxy.model_name=other")
    assert rollout_in(folder) == "failed"
    assert "503 Service Unavailable" in companion_log(run.folder, "server").read_text()
    checked = trainmedic("check", "--json", "--from", run.id).json["findings"]
    assert "proxy-model" in [item["id"] for item in checked]


def test_a_server_that_refuses_an_option_is_diagnosed_from_its_own_log(launch):
    run, _ = launch("run", "--set", "companion:server.hots=127.0.0.1")
    cause = diagnose_run(ended(run))[0]
    assert (cause.kind, cause.values["companion"]) == ("config", "server")
    assert "hots" in cause.evidence.text
