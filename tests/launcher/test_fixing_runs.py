"""Tests the fixes on a failed run's card, and applies them to real processes."""

import json
import os
import signal
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from support.checking import MODEL, found, write_files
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
from trainmedic.launcher.checks.fix_planner import complete_crash_fixes
from trainmedic.launcher.checks.runner import RuleRunner
from trainmedic.launcher.diagnosis.of_run import diagnose_run
from trainmedic.launcher.frameworks.resolver import resolve
from trainmedic.launcher.host.near_paths import nearest_path
from trainmedic.launcher.host.preferences import Preferences
from trainmedic.launcher.runs.record import Run, RunPolicy
from trainmedic.launcher.scripts.patcher import Patcher
from trainmedic.launcher.settings import Settings
from trainmedic.triage.core.findings import Finding, Fix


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


@pytest.mark.parametrize("words", ["--config my.yaml", "my.yaml"])
@pytest.mark.parametrize("in_a_script", [False, True])
def test_a_config_with_tabs_runs_as_a_copy_with_spaces(tmp_path, words, in_a_script):
    code = "import sys, yaml\nprint(yaml.safe_load(open(sys.argv[-1])))"
    text, line = "optim:\n    lr: 1  # slow\n\tsteps: 2\n", f"{sys.executable} train.py {words}"
    write_files(tmp_path, {"train.py": code, "my.yaml": text, "go.sh": line})
    command = ("bash", "go.sh") if in_a_script else tuple(line.split())
    run = ended(start(Launch(Settings(command, str(tmp_path)))))
    assert "\n-\tsteps: 2\n+    steps: 2\n" in choose_fix(run)[1].patch
    assert "{'optim': {'lr': 1, 'steps': 2}}" in fixed(run).log.read_text()
    assert (tmp_path / "my.yaml").read_text() == text


def test_a_tab_with_two_meanings_gets_a_fix_for_each_and_neither_is_safe(trainer, tmp_path):
    (tmp_path / "my.yaml").write_text("a:\n  b:\n    c: 1\n\td: 2\n")
    (finding,) = (item for item in found(trainer("--config", "my.yaml")) if "tab" in item.id)
    assert "line 4" in finding.explanation
    assert [(*fix.changes.values(), fix.safety) for fix in finding.fixes] == [
        ("2", "changes-training"),
        ("4", "changes-training"),
    ]


@pytest.mark.parametrize("blocker", ["dangling link", "file"])
@pytest.mark.parametrize("name", ["HF_DATASETS_CACHE", "TRITON_CACHE_DIR"])
def test_a_cache_that_cannot_be_written_is_moved(tmp_path, monkeypatch, name, blocker):
    monkeypatch.setenv("HOME", str(tmp_path / "me"))
    write_files(tmp_path, {"train.py": f"import os\nos.makedirs(os.environ['{name}'] + '/a')"})
    scratch = tmp_path / "scratch"
    scratch.touch() if blocker == "file" else scratch.symlink_to("/absent/disk")
    command = ("env", f"{name}=scratch/cache", sys.executable, "train.py")
    assert fixed(ended(start(Launch(Settings(command, str(tmp_path)))))).status == "succeeded"
    assert len(list((tmp_path / "me/.cache").rglob("a"))) == 1


def test_a_cache_is_not_moved_for_a_file_that_is_missing_in_it(tmp_path):
    write_files(tmp_path, {"train.py": "open('cache/absent.bin')"})
    settings = Settings((sys.executable, "train.py"), str(tmp_path), env={"HF_HOME": "cache"})
    cause = diagnose_run(ended(start(Launch(settings))))[0]
    assert (cause.id, [fix.env for fix in cause.fixes if fix.env]) == ("python-missing-file", [])


@pytest.mark.slow
def test_samples_are_cut_to_the_positions_of_the_model(tmp_path):
    code = """
        import argparse, torch
        parser = argparse.ArgumentParser()
        parser.add_argument("--model_name_or_path")
        parser.add_argument("--max_length", type=int, default=32)
        class Model:
            wpe = torch.nn.Embedding(64, 8)
            def forward(self, positions):
                return self.wpe(positions)
        Model().forward(torch.arange(parser.parse_args().max_length))
    """
    shape = '{"model_type": "gpt2", "n_embd": 8, "n_head": 2, "n_layer": 1, "n_positions": 64}'
    write_files(tmp_path, {"train.py": code, "gpt/config.json": shape})
    command = (sys.executable, "train.py", "--model_name_or_path", "gpt", "--max_length", "256")
    child = fixed(ended(start(Launch(Settings(command, str(tmp_path))))))
    assert (child.status, child.settings.command[-1]) == ("succeeded", "64")


def test_a_fix_raises_a_length_only_as_far_as_the_models_context(tmp_path):
    write_files(tmp_path, {"model/config.json": json.dumps(MODEL)})
    words = "trl sft --model_name_or_path model --dataset_name a/b --max_length 32"
    config = resolve(Settings(tuple(words.split()), str(tmp_path)))
    fix = Fix("Raise max_length to 4096", "", "changes-training", {"max_length": "4096"})
    cause = Finding("short", "sequence-length", "error", "", "", fixes=(fix,))
    (capped,) = complete_crash_fixes([cause], config, RuleRunner("files"))[0].fixes
    assert (capped.changes, "2048" in capped.title) == ({"max_length": "2048"}, True)


@pytest.mark.parametrize(
    ("keywords", "safety"), [("", "needs-trust"), (", weights_only=False", "safe")]
)
@pytest.mark.slow
def test_a_fix_that_resumes_lets_torch_load_the_runs_own_checkpoint(tmp_path, keywords, safety):
    code = f"""
        import argparse, os, numpy, torch
        parser = argparse.ArgumentParser()
        parser.add_argument("--output_dir")
        parser.add_argument("--resume")
        if path := parser.parse_args().resume:
            torch.load(path{keywords})
        else:
            os.mkdir("out")
            state = {{"model": torch.nn.Linear(2, 2).state_dict(), "rng": numpy.random.get_state()}}
            torch.save(state, "out/step_10.pt")
            os.kill(os.getpid(), 9)
    """
    write_files(tmp_path, {"train.py": code})
    command = (sys.executable, "train.py", "--output_dir", "out")
    run = ended(start(Launch(Settings(command, str(tmp_path)))))
    child = fixed(run)
    assert (choose_fix(run)[1].safety, child.status) == (safety, "succeeded")
    assert child.settings.command[-1].endswith("step_10.pt")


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
@pytest.mark.slow
def test_retries_resume_it(trainer, trouble):
    Preferences(quiet_seconds=1).save()
    policy = RunPolicy(retries=1, stall_minutes=0.03 if trouble == "stalled" else None)
    run = ended(start(Launch(trainer("--trouble", trouble), policy=policy)))
    assert diagnose_run(run)[0].fixes[0].title == "Resume from step 4"
    assert "out/checkpoint-4" in ended(next_attempt(run)).log.read_text()


@pytest.mark.slow
def test_a_run_that_was_stopped_for_a_stall_is_resumed_by_its_fix(trainer):
    Preferences(quiet_seconds=1).save()
    policy = RunPolicy(stall_minutes=0.03)
    run = ended(start(Launch(trainer("--trouble", "stalled"), policy=policy)))
    assert "out/checkpoint-4" in fixed(run).log.read_text()


@pytest.mark.slow
def test_a_lost_run_is_resumed_once_by_the_next_look(trainer, tmp_path):
    run = start(Launch(trainer("--trouble", "stalled"), policy=RunPolicy(retries=2)))
    pid = eventually(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text())
    os.kill(Run.load(run.folder).state.supervisor.pid, signal.SIGKILL)
    os.kill(int(pid), signal.SIGKILL)
    eventually(lambda: status_of(run) == "lost")
    attend_to_runs()
    assert ended(next_attempt(Run.load(run.folder))).status == "succeeded"
    assert len(trainmedic("list", "--json").json) == 2


@pytest.mark.slow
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
