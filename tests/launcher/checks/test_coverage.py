"""The list of what was checked passes only what a check has seen."""

import json
import sys
from dataclasses import replace

import pytest
from support.checking import MODEL, verl, write_files, write_verl

from trainmedic.launcher.actions.check import check_settings
from trainmedic.launcher.checks.coverage import coverage
from trainmedic.launcher.settings import Settings

FILES = {
    "model/config.json": json.dumps(MODEL),
    "train.jsonl": '{"prompt": "p"}\n' * 100,
    "reward.py": "def compute_score(",
}


def areas(settings, status, **how):
    return {
        item.area for item in coverage(check_settings(settings, **how)) if item.status == status
    }


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = write_verl(tmp_path_factory.mktemp("verl"))
    write_files(folder, FILES)
    return lambda words="": verl(folder, f"@model.path=model data.train_files=train.jsonl {words}")


def test_data_and_reward_never_pass_without_a_dry_run(project):
    assert areas(project(), "not-checked") >= {"data", "reward"}
    assert areas(project(), "passed") >= {"options", "model", "outputs"}


@pytest.mark.parametrize(
    ("words", "area"),
    [
        ("trainer.save_frq=1", "options"),
        ("data.train_files=absent.parquet", "data"),
        ("@model.path=./absent", "model"),
        ("reward.custom_reward_function.path=reward.py", "reward"),
        ("reward.custom_reward_function.path=absent.py", "reward"),
        ("trainer.default_local_dir=reward.py/out", "outputs"),
    ],
)
def test_an_error_fails_its_own_area_alone(project, words, area):
    assert areas(project(words), "failed") == {area}


def test_settings_for_another_machine_pass_at_most_their_options(project):
    assert areas(project(), "passed", machine=False) == {"options"}


def test_a_script_passes_its_code_and_environment_only_where_both_are_known(tmp_path):
    (tmp_path / "train.py").write_text("import json")
    settings = Settings((sys.executable, "train.py"), str(tmp_path))
    assert areas(settings, "passed") == {"code", "environment"}
    assert areas(replace(settings, pre_command="module load x"), "passed") == {"code"}
    assert areas(replace(settings, command=(sys.executable, "-c", "pass")), "passed") == set()

    (tmp_path / "train.py").write_text("import no_such_package\nprint(undefined)")
    assert areas(settings, "failed") == {"code", "environment"}
