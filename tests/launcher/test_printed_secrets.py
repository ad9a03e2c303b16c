"""A secret that the trainer prints is masked in processes that were never given it."""

import json
import signal

import pytest
from support.command_line import trainmedic
from support.made_up_keys import files_holding, made_up_key
from support.shell_runs import ended, eventually, start_script

from trainmedic.launcher.actions.history import attend_to_runs
from trainmedic.launcher.runs.log_secrets import SecretWatch
from trainmedic.launcher.runs.record import Run
from trainmedic.triage.core.secrets import MASK

UNTIL = "until [ -e {} ]; do sleep 0.05; done; "


@pytest.mark.slow
def test_no_view_of_an_ended_run_shows_its_secret(tmp_path, home):
    own, inherited = made_up_key(), made_up_key()
    told = tmp_path / "told"
    assert trainmedic("config", "notify_command", f"cat > {told}").status == 0
    script = 'echo "using $JUDGE_TOKEN"; echo "ValueError: refused $MY_API_KEY today"; exit 1'
    started = trainmedic(
        *("run", "--json", "--force", "--env", f"MY_API_KEY={own}", "--", "bash", "-c", script),
        env={"JUDGE_TOKEN": inherited},
        cwd=tmp_path,
    )
    run = ended(Run.load(home / "runs" / started.json["id"]))
    views = [
        trainmedic(*words).out
        for words in (
            ("show", "--markdown", run.id),
            ("list", "--json"),
            ("diagnose", run.log),
            ("logs", run.id),
        )
    ]
    views.append(eventually(lambda: told.exists() and told.read_text()))
    for view in views:
        assert own not in view
        assert f"refused {MASK} today" in view.replace(json.dumps(MASK)[1:-1], MASK)
    assert f"using {MASK}" in views[3]
    assert files_holding(home, own, inherited) == ["output.log"]
    assert run.log.read_text() == f"using {inherited}\nValueError: refused {own} today\n"


def test_a_secret_is_masked_before_it_is_noted_and_after_its_supervisor_is_killed(tmp_path, home):
    key = made_up_key()
    script = f'{UNTIL.format("go")} echo "it is $MY_API_KEY"; {UNTIL.format("end")}'
    run = start_script(script, tmp_path, env={"MY_API_KEY": key})
    supervisor = run.state.supervisor
    supervisor.send(signal.SIGSTOP)
    (tmp_path / "go").touch()
    eventually(run.log.read_text)
    shown = trainmedic("logs", run.id).out
    supervisor.send(signal.SIGKILL)
    assert shown == f"it is {MASK}\n"

    eventually(lambda: not supervisor.is_alive())
    attend_to_runs()
    (tmp_path / "end").touch()
    eventually(lambda: Run.load(run.folder).state.ending)
    assert trainmedic("logs", run.id).out == shown
    assert files_holding(home, key) == ["output.log"]


def test_a_secret_is_noted_across_writes_and_again_after_a_truncation(tmp_path):
    key, log = made_up_key(), tmp_path / "companion-server.log"
    watch = SecretWatch(tmp_path, {"MY_API_KEY": key, "PLAIN": "step-size"}, {})

    def places_after(text):
        log.write_text(text)
        watch.look()
        return json.loads((tmp_path / "secrets.json").read_text())["places"]

    assert places_after(f"step-size {key[:20]}") == []
    assert places_after(f"step-size {key} {key}") == [["MY_API_KEY", log.name, 10, 40]]
    assert places_after(key) == [["MY_API_KEY", log.name, 0, 40]]
