"""Tests `ask`, and the answer in `show` and `fix`, with real runs and a mock on loopback."""

from pathlib import Path

from support.made_up_keys import files_holding, made_up_token
from support.model_server import as_json, failed_run, mock_server, streamed

from trainmedic.launcher.actions.report import run_report

VERL_LOG = Path(__file__).parents[1] / "window/verl_failure.log"
TP = "actor_rollout_ref.rollout.tensor_model_parallel_size"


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


def test_a_runs_answer_is_stored_shown_again_and_applied_only_on_request(
    server, here, home, tmp_path, monkeypatch
):
    monkeypatch.setenv("PLAIN", key := made_up_token())
    server.enter(model_key_variable="PLAIN")
    run = failed_run(tmp_path, MY_SERVICE_TOKEN=(secret := made_up_token()))
    assert "answer" not in here("show", "odd", "--json").json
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


def test_something_that_is_neither_a_run_nor_a_file_is_named(here):
    result = here("ask", "nowhere.log", "--brief")
    assert (result.status, "No file is called 'nowhere.log'" in result.err) == (2, True)
