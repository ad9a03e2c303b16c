"""Tests changes to options whose values are in config files."""

import json
import subprocess
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from trainmedic.launcher.actions.request import Launch
from trainmedic.launcher.actions.sweep import sweep_members
from trainmedic.launcher.frameworks.editing import with_changes
from trainmedic.launcher.frameworks.fixes import applied, with_before_values
from trainmedic.launcher.frameworks.resolver import known_options, resolve
from trainmedic.launcher.settings import Settings
from trainmedic.triage.core.findings import Fix

YAML = """\
# My settings
model: tiny   # a small one
use_cpu: True
old_name: 3  # tuned
# The limit is gone.
max_prompt_length: 256
# These are my rewards.
rewards:
  - short
optim:
  lr: 1.0e-3
"""
PLAIN = ("train", "--config", "my.yaml")  # a program whose file may win over an argument
SWIFT = ("swift", "sft", "my.yaml")  # a program whose arguments win


def settings_with(folder, text=YAML, command=PLAIN, name="my.yaml"):
    (folder / name).write_bytes(text.encode())
    return Settings(command, str(folder))


def completed(settings, changes):
    return with_before_values(Fix("Fix", "", "safe", changes), resolve(settings, "files"))


@pytest.mark.parametrize(
    ("changes", "old", "new"),
    [
        ({"model": "big"}, "model: tiny ", "model: big  "),
        ({"max_prompt_length": None}, "max_prompt_length: 256\n", ""),
        ({"old_name": None, "new_name": "3"}, "old_name", "new_name"),
        ({"optim.lr": "1e-5"}, "1.0e-3", "1.0e-05"),
        ({"model": "no"}, "tiny ", "'no' "),
        ({"rewards": "a b"}, "  - short\n", "  - a\n  - b\n"),
    ],
)
def test_the_copy_differs_only_by_the_change_and_the_original_stays(tmp_path, changes, old, new):
    edited = with_changes(settings_with(tmp_path), changes)
    assert edited.settings.command == (*PLAIN[:2], str(edited.copies[0]))
    assert edited.copies[0].read_text() == YAML.replace(old, new)
    assert (tmp_path / "my.yaml").read_text() == YAML


def test_an_argument_overrides_the_file_where_the_program_allows_that(tmp_path):
    settings = settings_with(tmp_path, command=SWIFT)
    fix = completed(settings, {"model": "big"})
    assert (fix.command, fix.before, fix.patch) == (
        (*SWIFT, "--model", "big"),
        {"model": "tiny"},
        None,
    )
    removed = applied(settings, completed(settings, {"old_name": None}))
    assert "old_name" not in yaml.safe_load(Path(removed.command[-1]).read_text())


@pytest.mark.parametrize(
    "saved", [YAML, YAML.replace("\n", "\r\n"), "\ufeff" + YAML, YAML.rstrip()]
)
def test_the_patch_applies_to_the_users_file_also_after_a_second_fix(tmp_path, saved):
    settings = settings_with(tmp_path, saved)
    once = applied(settings, completed(settings, {"max_prompt_length": None}))
    fix = completed(once, {"model": "big"})
    subprocess.run(["git", "apply", "-"], input=fix.patch.encode(), cwd=tmp_path, check=True)
    assert (tmp_path / "my.yaml").read_text("utf-8-sig") == Path(fix.command[-1]).read_text()
    assert yaml.safe_load((tmp_path / "my.yaml").read_text("utf-8-sig")).keys() == {
        *("model", "use_cpu", "old_name", "rewards", "optim")
    }


def test_a_toml_file_keeps_its_comments(tmp_path):
    text = "# Mine\n[optim]\nlr = 0.1  # tuned\nbeta = 0.9\n"
    settings = settings_with(tmp_path, text, ("train", "--config", "my.toml"), "my.toml")
    (copy,) = with_changes(settings, {"optim.lr": "0.2", "optim.beta": None}).copies
    assert tomllib.loads(copy.read_text()) == {"optim": {"lr": 0.2}}
    assert "# Mine" in copy.read_text() and "# tuned" in copy.read_text()


def test_a_key_of_deepspeeds_file_is_changed_in_a_copy_that_the_option_names(tmp_path):
    (tmp_path / "ds.json").write_text('{"zero_optimization": {"stage": 3}, "train_batch_size": 8}')
    settings = settings_with(tmp_path, "deepspeed: ds.json\n", SWIFT)
    name = "deepspeed:train_batch_size"
    assert known_options(resolve(settings, "files")).program.option(name).value == "8"
    fixed = resolve(applied(settings, completed(settings, {name: "auto"})), "files")
    assert json.loads(Path(fixed.get("deepspeed")).read_text()) == {
        "zero_optimization": {"stage": 3},
        "train_batch_size": "auto",
    }


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("lr: 1\nhf_token: hf_abcdefghijklmnopqrstuvwxyz123456\n", "secret"),
        ("defaults: [base]\nlr: 1\n", "includes other files"),
    ],
)
def test_a_fix_is_manual_where_its_file_cannot_be_copied(tmp_path, text, reason):
    fix = completed(settings_with(tmp_path, text), {"lr": "2"})
    assert (fix.safety, fix.command, reason in fix.detail) == ("manual", None, True)


def test_a_sweep_reaches_a_value_in_a_file_that_may_win(tmp_path):
    settings = settings_with(tmp_path, "lr: 1\noutput_dir: out\n")
    members = sweep_members(Launch(settings, grid={"lr": ["2", "3"]}))
    files = [resolve(member.settings, "files").file_values for _, member in members]
    assert [values["lr"] for values in files] == [2, 3]
    assert len({values["output_dir"] for values in files} - {"out"}) == 2


def test_a_sweep_gives_no_argument_to_a_script_that_reads_only_its_file(tmp_path):
    (tmp_path / "go.py").write_text("HfArgumentParser(Mine).parse_yaml_file(sys.argv[1])\n")
    settings = settings_with(tmp_path, "output_dir: out\n", ("python", "go.py", "my.yaml"))
    members = sweep_members(Launch(replace(settings, trusted="none"), grid={"seed": ["2", "3"]}))
    files = [yaml.safe_load(Path(*item.settings.command[2:]).read_text()) for _, item in members]
    assert [values["seed"] for values in files] == [2, 3]
    assert len({values["output_dir"] for values in files} - {"out"}) == 2
