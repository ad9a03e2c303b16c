"""Tests the fixes on a failed run's card, and applies them to real processes."""

import os
import signal
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from support.checking import write_files
from support.command_line import trainmedic
from support.own_programs import RESUMABLE_TRAINER
from support.shell_runs import ended, eventually, status_of

from trainmedic.launcher.actions.check import check_settings
from trainmedic.launcher.actions.fix import choose_fix, fix_launch
from trainmedic.launcher.actions.fix_all import FixAll
from trainmedic.launcher.actions.history import attend_to_runs, next_attempt
from trainmedic.launcher.actions.launch import launch
from trainmedic.launcher.actions.request import Launch
from trainmedic.launcher.actions.start import start
from trainmedic.launcher.diagnosis.of_run import diagnose_run
from trainmedic.launcher.host.near_paths import nearest_path
from trainmedic.launcher.host.preferences import Preferences
from trainmedic.launcher.runs.record import Run, RunPolicy
from trainmedic.launcher.scripts.patcher import Patcher
from trainmedic.launcher.settings import Settings


@pytest.fixture
def trainer(tmp_path):
    write_files(tmp_path, {"train.py": RESUMABLE_TRAINER})

    def settings(*words):
        return Settings((sys.executable, "train.py", "--output_dir", "out", *words), str(tmp_path))

    return settings


def fixed(run):
    """Returns the ended run that the card's first fix starts."""
    (child,) = launch(fix_launch(run, *choose_fix(run))).runs
    return ended(child)


def test_one_click_corrects_every_flag_that_the_message_names(trainer):
    run = ended(start(Launch(trainer("--lerning_rate", "3", "--warmup_step_s", "2"))))
    child = fixed(run)
    assert (child.status, "rate 3.0" in child.log.read_text()) == ("succeeded", True)
    assert "--warmup_steps" in child.settings.command


@pytest.mark.parametrize(
    ("line", "is_copied"),
    [("--lerning_rate 3", True), ('"$@"', False), ('--warmup_steps 1 "$@"', False)],
)
def test_a_script_that_runs_as_it_is_takes_the_fix(trainer, tmp_path, line, is_copied):
    text = f"{sys.executable} train.py {line}\n"
    (tmp_path / "go.sh").write_text(text)
    command = ("bash", "go.sh", *(() if is_copied else ("--lerning_rate", "3")))
    child = fixed(ended(start(Launch(Settings(command, str(tmp_path))))))
    assert (child.status, "rate 3.0" in child.log.read_text()) == ("succeeded", True)
    assert (child.settings.command[1] != "go.sh") == is_copied
    assert (tmp_path / "go.sh").read_text() == text


@pytest.mark.parametrize("own", ['"$0"', '"${BASH_SOURCE[0]}"'])
def test_a_copy_finds_the_folder_of_its_original(trainer, tmp_path, own):
    text = f'cd "$(dirname {own})/.."\n{sys.executable} train.py --lerning_rate 3\n'
    write_files(tmp_path, {"jobs/go.sh": text})
    child = fixed(ended(start(Launch(Settings(("bash", "jobs/go.sh"), str(tmp_path))))))
    assert (child.status, "rate 3.0" in child.log.read_text()) == ("succeeded", True)


def test_a_script_that_goes_by_its_own_place_is_not_copied(trainer, tmp_path):
    (tmp_path / "go.sh").write_text(f'echo "$0"\n{sys.executable} train.py --lerning_rate 3\n')
    run = ended(start(Launch(Settings(("bash", "go.sh"), str(tmp_path)))))
    fix = diagnose_run(run)[0].fixes[0]
    assert (fix.safety, "--learning_rate 3" in fix.patch) == ("manual", True)


@pytest.mark.parametrize(
    ("line", "is_copied"),
    [("export MODE=slow", True), ('export MODE="${MODE:-slow}"', False), (None, False)],
)
def test_a_variable_is_changed_where_the_script_or_the_command_sets_it(tmp_path, line, is_copied):
    code = "import os\nassert os.getenv('RUN_MODE') == 'fast', 'Set RUN_MODE=fast to go on.'"
    script = f"{line}\n{sys.executable} train.py\n".replace("MODE", "RUN_MODE")
    write_files(tmp_path, {"train.py": code, "go.sh": script})
    command = ("bash", "go.sh") if line else ("env", "RUN_MODE=slow", sys.executable, "train.py")
    child = fixed(ended(start(Launch(Settings(command, str(tmp_path))))))
    assert child.status == "succeeded"
    assert ("/scripts/" in child.settings.command[1]) == is_copied


def test_a_script_is_patched_back_to_the_value_of_the_shell(tmp_path, monkeypatch):
    monkeypatch.setenv("RUN_MODE", "fast")
    write_files(tmp_path, {"go.sh": "export RUN_MODE=slow\npython train.py\n"})
    patched = Patcher(tmp_path / "go.sh", str(tmp_path)).patched({}, {"RUN_MODE": "fast"})
    assert patched == "export RUN_MODE=fast\npython train.py\n"


def test_a_killed_run_offers_resume(trainer):
    run = ended(start(Launch(trainer("--trouble", "killed"))))
    fix = diagnose_run(run)[0].fixes[0]
    assert (fix.title, fix.safety) == ("Resume from step 4", "safe")
    assert "out/checkpoint-4" in fixed(run).log.read_text()


@pytest.mark.parametrize("trouble", ["killed", "stalled"])
def test_retries_resume_it(trainer, trouble):
    Preferences(quiet_seconds=1).save()
    policy = RunPolicy(retries=1, stall_minutes=0.03 if trouble == "stalled" else None)
    run = ended(start(Launch(trainer("--trouble", trouble), policy=policy)))
    assert diagnose_run(run)[0].fixes[0].title == "Resume from step 4"
    assert "out/checkpoint-4" in ended(next_attempt(run)).log.read_text()


def test_a_run_that_was_stopped_for_a_stall_is_resumed_by_its_fix(trainer):
    Preferences(quiet_seconds=1).save()
    policy = RunPolicy(stall_minutes=0.03)
    run = ended(start(Launch(trainer("--trouble", "stalled"), policy=policy)))
    assert "out/checkpoint-4" in fixed(run).log.read_text()


def test_a_lost_run_is_resumed_once_by_the_next_look(trainer, tmp_path):
    run = start(Launch(trainer("--trouble", "stalled"), policy=RunPolicy(retries=2)))
    pid = eventually(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text())
    os.kill(Run.load(run.folder).state.supervisor.pid, signal.SIGKILL)
    os.kill(int(pid), signal.SIGKILL)
    eventually(lambda: status_of(run) == "lost")
    attend_to_runs()
    assert ended(next_attempt(Run.load(run.folder))).status == "succeeded"
    assert len(trainmedic("list", "--json").json) == 2


def test_fix_all_corrects_a_misspelt_flag_or_says_why_not(trainer, tmp_path):
    words = ("run", "--fix-all", "--wait", "--json")
    command = trainer("--lerning_rate", "3").command
    ran = trainmedic(*words, "--trust", "--", *command, cwd=tmp_path).json
    assert "rate 3.0" in Path(ran["log"]).read_text()
    why = "Its fix changes learning_rate, which is locked."
    locked = ("--lock", "learning_rate", "--", *command)
    assert why in " ".join(trainmedic(*words, "--trust", *locked, cwd=tmp_path).err.split())
    (left,) = trainmedic("check", "--json", *locked, cwd=tmp_path).json["fix_all_leaves"]
    assert left["why"] == why


def test_fix_all_resumes_from_the_step_before_a_damaged_one(trainer, tmp_path):
    ended(start(Launch(trainer())))
    weights = (tmp_path / "out/checkpoint-4/model.safetensors").read_bytes()
    write_files(tmp_path, {"out/checkpoint-8/trainer_state.json": '{"global_step": 8}'})
    (tmp_path / "out/checkpoint-8/model.safetensors").write_bytes(weights[:-1])
    broken = trainer("--resume_from_checkpoint", "out/checkpoint-8")
    plan = FixAll(check_settings(broken)).plan()
    assert plan.settings == replace(
        broken, command=(*broken.command[:-1], str(tmp_path / "out/checkpoint-4"))
    )


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("./tinny", "./tiny"),
        ("dta/Train.jsonl", "data/train.jsonl"),
        ("data/other.csv", None),
        ("tiny", None),
    ],
)
def test_a_misspelt_path_is_corrected_part_by_part(tmp_path, typed, meant):
    write_files(tmp_path, {"tiny/config.json": "{}", "data/train.jsonl": ""})
    assert nearest_path(str(tmp_path), typed) == meant
