"""Tests the slower ways to `ask`: at a terminal, by a pipe, about a script and with a project."""

import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

from support.command_line import EXECUTABLE, trainmedic
from support.model_server import WAIT, failed_run, streamed
from support.shell_runs import ended

from trainmedic.launcher.runs.store import RunStore

VERL_LOG = Path(__file__).parents[1] / "app/window/verl_failure.log"
TP = "actor_rollout_ref.rollout.tensor_model_parallel_size"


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
