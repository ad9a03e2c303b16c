"""Holds that the checks of `docker run` see the files and variables that its container sees."""

import shutil
import sys
from dataclasses import replace

import pytest
from support.checking import VERL, preset, words, write_files, write_verl

from trainmedic.launcher.actions.check import check_settings
from trainmedic.launcher.frameworks.fixes import applied
from trainmedic.launcher.frameworks.resolver import resolve
from trainmedic.launcher.outputs.checkpoints import output_folder, resume_changes
from trainmedic.launcher.settings import Settings

TRAINER = f"python3 -m verl.trainer.main_ppo {VERL} @rollout.tensor_model_parallel_size=1"
FILES = (
    "data.train_files=/data/train.jsonl data.val_files=[/data/val.jsonl] @model.path=/models/tiny "
    "custom_reward_function.path=reward.py"
)
MOUNTS = "-v {0}/sets:/data:ro --mount type=bind,src={0}/hub,dst=/models -v./code:/work -w /work"


@pytest.fixture
def folder(tmp_path):
    row = '{"prompt": [{"role": "user", "content": "a"}], "data_source": "a", "reward_model": {}}\n'
    reward = "import only_in_the_image\ndef compute_score(**given): return 1"
    files = {"sets/train.jsonl": row * 64, "sets/val.jsonl": row, "code/reward.py": reward}
    write_files(tmp_path, files | {"hub/tiny/config.json": "{}", "hub/tiny/model.safetensors": ""})
    (tmp_path / "docker").symlink_to(shutil.which("true"))  # checks never start it
    return tmp_path


def settings_of(folder, flags, inner):
    return Settings(
        words(f"./docker run --rm -it {flags.format(folder)} image {inner}"), str(folder)
    )


def errors(settings):
    findings = check_settings(settings, is_queued=True).findings
    return [item for item in findings if item.severity == "error"]


@pytest.mark.parametrize("flags", [MOUNTS, "", "-v volume:/data -v {0}:/other -w /work"])
def test_mounted_files_are_found_and_the_images_own_are_not_judged(folder, flags):
    assert errors(settings_of(folder, flags, f"{TRAINER} {FILES}")) == []


def test_a_file_that_a_mount_lacks_is_an_error_whose_fix_has_the_containers_path(folder):
    settings = settings_of(folder, MOUNTS, f"{TRAINER} {FILES} data.train_files=/data/trian.jsonl")
    (error,) = errors(settings)
    assert f"{folder}/sets/trian.jsonl" in error.explanation
    assert error.fixes[0].changes == {"data.train_files": "/data/train.jsonl"}
    assert errors(applied(settings, error.fixes[0])) == []


def test_the_hosts_version_and_packages_do_not_count(folder):
    write_verl(folder)
    inner = f"{TRAINER} {FILES} trainer.added_in_the_images_version=1"
    direct = Settings((sys.executable, *words(inner)[1:]), str(folder))
    assert "unknown-option" in [item.id for item in errors(direct)]
    contained = replace(settings_of(folder, MOUNTS, inner), interpreter=sys.executable)
    assert errors(contained) == []


@pytest.mark.parametrize(
    ("flags", "is_logged_in"),
    [
        ("", False),
        ("-e WANDB_API_KEY", True),
        ("-eWANDB_MODE=offline", True),
        ("--env-file a", True),
    ],
)
def test_only_the_variables_that_are_passed_in_count(folder, flags, is_logged_in, monkeypatch):
    monkeypatch.setenv("WANDB_API_KEY", "outside")
    monkeypatch.setenv("HOME", str(folder))
    (folder / "a").write_text("# the tracker\nWANDB_MODE=disabled\n")
    settings = settings_of(folder, flags, f"{TRAINER} trainer.logger=[wandb]")

    def logins(settings):
        findings = check_settings(settings, is_queued=True).findings
        return [item for item in findings if item.id == "wandb-login"]

    assert bool(logins(settings)) != is_logged_in
    for warning in logins(settings):
        assert logins(applied(settings, warning.fixes[0])) == []


def test_a_mounted_script_is_read_and_its_launcher_can_change(folder):
    script = (
        "import argparse\np = argparse.ArgumentParser()\np.add_argument('--epochs')\np.parse_args()"
    )
    write_files(folder, {"code/train.py": script})
    settings = settings_of(folder, MOUNTS, "torchrun --nproc_per_node 1 train.py --epohcs 2")
    (error,) = errors(settings)
    fixed = applied(settings, error.fixes[0])
    assert fixed.command == (*settings.command[:-2], "--epochs", "2")
    plain = applied(fixed, replace(error.fixes[0], changes={"launcher": "python"}))
    assert plain.command == settings_of(folder, MOUNTS, "python3 train.py --epochs 2").command


@pytest.mark.parametrize("inner", ["swift sft", "trl sft --config", "llamafactory-cli train"])
def test_a_config_file_is_read_through_its_mount_or_not_at_all(folder, inner):
    write_files(folder, {"code/a.yaml": "learning_rate: 0.25\n"})
    mounted = settings_of(folder, MOUNTS, f"{inner} /work/a.yaml")
    assert resolve(mounted).get("learning_rate") == 0.25
    assert errors(settings_of(folder, "", f"{inner} /work/a.yaml")) == []


def test_checkpoints_are_found_outside_and_resumed_inside(folder):
    inner = " ".join(preset("trl", changes={"output_dir": "out"}).command)
    config = resolve(settings_of(folder, MOUNTS, inner))
    assert output_folder(config) == folder / "code/out"
    changes = resume_changes(config, folder / "code/out/checkpoint-2")
    assert list(changes.values()) == ["/work/out/checkpoint-2"]
