"""Tests `ask`, and the answer in `show` and `fix`, with real runs and a mock on loopback."""

import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support.command_line import EXECUTABLE, Result, trainmedic
from support.made_up_keys import files_holding, made_up_token
from support.model_server import ODD_TRAINER, WAIT, as_json, mock_server, streamed
from support.shell_runs import ended

from trainmedic.app.cli import main
from trainmedic.launcher.actions.report import run_report
from trainmedic.launcher.actions.request import Launch
from trainmedic.launcher.actions.start import start
from trainmedic.launcher.runs.store import RunStore
from trainmedic.launcher.settings import Settings

VERL_LOG = Path(__file__).parents[1] / "window/verl_failure.log"
TP = "actor_rollout_ref.rollout.tensor_model_parallel_size"


@pytest.fixture
def server():
    with mock_server() as started:
        yield started


@pytest.fixture
def here(capsys):
    """Runs the command line in this process, which is quicker."""
    return lambda *words: Result(main(list(map(str, words))), *capsys.readouterr())


def failed_run(folder, command=(sys.executable, "train.py", "--heads", "5"), **env):
    (folder / "train.py").write_text(ODD_TRAINER)
    return ended(start(Launch(Settings(command, str(folder), env=env), "odd")))


def test_nothing_is_sent_before_an_endpoint_is_entered_and_its_brief_is_agreed_to(server, here):
    assert "off until you enter an endpoint" in here("ask", VERL_LOG, "--yes").err
    brief = here("ask", VERL_LOG, "--brief").out.removesuffix("\n")
    assert here("config", "model_endpoint", server.address).status == 0
    assert here("ask", VERL_LOG, "--brief", "--json").json == {"schema": 1, "brief": brief}
    refused = here("ask", VERL_LOG)
    assert (refused.status, brief in refused.err, server.requests) == (2, True, [])
    assert brief in here("ask", VERL_LOG, "--yes").err
    again = here("ask", VERL_LOG)
    assert (again.status, brief in again.err, server.briefs) == (0, False, [brief, brief])
    with mock_server() as other:
        other.enter()
        assert (here("ask", VERL_LOG).status, other.requests) == (2, [])


def test_a_terminal_is_asked_and_ctrl_c_keeps_what_has_come(server):
    server.enter()
    server.reply = streamed("First line.\nSecond", WAIT, " never")
    ours, theirs = pty.openpty()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([EXECUTABLE, "ask", VERL_LOG], stdin=theirs, **pipes) as process:
        assert "Send it? [y/N]\n" in iter(process.stderr.readline, "")
        assert server.requests == []
        os.write(ours, b"y\n")
        assert "  | First line.\n" in iter(process.stdout.readline, "")
        process.send_signal(signal.SIGINT)
        rest = process.stdout.read()
    os.close(ours)
    os.close(theirs)
    assert (process.returncode, rest.startswith("  | Second\n")) == (1, True)
    assert "The answer is truncated. You cancelled it." in rest


def test_a_log_on_standard_input_gets_json_with_the_fixed_command(server):
    server.enter()
    server.reply = streamed("Use fewer.\x1b[2J\n", f"SET {TP}=1\nSET magic=2")
    result = trainmedic("ask", "-", "--yes", "--json", stdin=VERL_LOG.read_bytes())
    answer = result.json["answer"]
    assert (result.status, result.json["run"], answer["model"]) == (0, None, "tiny")
    assert f"{TP}=1" in answer["suggested"]["fixes"][0]["command"]
    assert [item["setting"] for item in answer["dropped"]] == ["magic=2"]
    assert (answer["brief"], "\x1b" in result.err) == (server.briefs[0], False)


def test_a_runs_answer_is_stored_shown_again_and_applied_only_on_request(
    server, here, home, tmp_path, monkeypatch
):
    monkeypatch.setenv("PLAIN", key := made_up_token())
    server.enter(model_key_variable="PLAIN")
    run = failed_run(tmp_path, MY_SERVICE_TOKEN=(secret := made_up_token()))
    assert here("show", "odd", "--json").json["answer"] is None
    assert "No model was asked" in here("fix", "odd", "--suggested").err
    server.reply = streamed("Five is odd.\n", "SET heads=8\nSET plugin=evil")
    asked = here("ask", "odd", "--yes")
    assert "not Trainmedic. It may be wrong.\n  | Five is odd.\n" in asked.out
    assert "RuntimeError: the lattice is askew for ••••" in server.briefs[0]
    assert "\nheads=5\n" in server.briefs[0]
    assert files_holding(home, key, secret) == ["output.log"]

    server.reply = as_json({"error": "Slow down"}, 429)
    assert "429" in here("ask", "odd", "--json").json["error"]
    shown = here("show", "odd").out
    parts = ("  | Five is odd.", "heads: 5 -> 8", "Not offered: plugin=evil. A model may not")
    assert [part for part in parts if part not in shown] == []
    assert here("show", "odd", "--json").json["answer"]["suggested"]["source"] == "model"
    # Retries and a plain `fix` choose among these.
    own = [fix for finding in run_report(run).findings for fix in finding.fixes]
    assert {"heads": "8"} not in [fix.changes for fix in own]

    assert "Add --trust" in here("fix", "odd", "--suggested").err
    assert "no fix 2" in here("fix", "odd", "--suggested", "--pick", 2).err
    monkeypatch.setenv("MY_SERVICE_TOKEN", secret)
    child = here("fix", "odd", "--suggested", "--trust", "--wait", "--json").json
    assert (child["status"], child["fix_outcome"]) == ("succeeded", "worked")
    assert (child["command"][-2:], child["parent"]) == (["--heads", "8"], run.id)
    assert "has not failed" in here("ask", child["id"]).err


def test_a_suggestion_reaches_the_trainer_inside_a_script_and_a_damaged_answer_hides_nothing(
    server, here, tmp_path
):
    (tmp_path / "go.sh").write_text(f"{sys.executable} train.py --heads 5\n")
    run = failed_run(tmp_path, ("bash", "go.sh"))
    server.enter()
    here("ask", "odd", "--yes")
    server.reply = streamed("SET heads=2")
    here("ask", "odd")
    assert here("fix", "odd", "--suggested", "--trust", "--json").status == 0
    assert ended(RunStore().find("odd-fix")).status == "succeeded"
    assert "--heads 5" in (tmp_path / "go.sh").read_text()

    first, second = sorted(run.folder.glob("answer-*.json"))
    record = json.loads(first.read_text())
    assert record["format"] == 1
    for damage, complaint in (({"text": 5}, "is damaged"), ({"format": 2}, "newer Trainmedic")):
        second.write_text(json.dumps(record | damage))
        shown = here("show", "odd")
        assert (complaint in shown.err, "lattice" in shown.out) == (True, True)


def test_a_log_with_a_project_gets_its_source_and_its_last_settings(server, here, tmp_path):
    run = failed_run(tmp_path)
    paste = tmp_path / "paste.txt"
    paste.write_bytes(run.log.read_bytes())
    server.enter()
    server.reply = streamed("SET heads=8")
    assert here("ask", paste, "--yes", "--json").json["answer"]["suggested"] is None
    answer = here("ask", paste, "--project", tmp_path, "--json").json["answer"]
    assert answer["suggested"]["fixes"][0]["command"][-2:] == ["--heads", "8"]
    assert ["if len(range(0, width" in brief for brief in server.briefs] == [False, True]
    assert "are for a log" in here("ask", "odd", "--project", tmp_path).err


def test_something_that_is_neither_a_run_nor_a_file_is_named(here):
    result = here("ask", "nowhere.log", "--brief")
    assert (result.status, "No file is called 'nowhere.log'" in result.err) == (2, True)
