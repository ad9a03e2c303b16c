"""A clone or a sweep's member never writes where another run wrote."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from support.checking import EASYR1, found, preset, verl, write_files, write_verl
from support.command_line import trainmedic

from trainmedic.launcher.actions.clone import cloned
from trainmedic.launcher.checks.side_effects import writes_nothing
from trainmedic.launcher.frameworks.resolver import resolve
from trainmedic.launcher.host.presets import keep_draft, kept_draft
from trainmedic.launcher.outputs.checkpoints import output_folder, resume_source
from trainmedic.launcher.settings import Settings

# Its file wins over its arguments, so only an edited file moves its output.
FILE_FIRST = """
import argparse, pathlib, yaml
parser = argparse.ArgumentParser()
for name in ("--config", "--lr", "--output_dir"): parser.add_argument(name)
options = vars(parser.parse_args())
options |= yaml.safe_load(open(options["config"], encoding="utf-8-sig"))
pathlib.Path(options["output_dir"]).mkdir(parents=True, exist_ok=True)
pathlib.Path(options["output_dir"], "model").write_text(options["lr"])
"""
HYDRA = """
import hydra, pathlib
@hydra.main(version_base=None, config_path="conf", config_name="config")
def main(config):
    pathlib.Path(config.paths.save_dir).mkdir(parents=True, exist_ok=True)
    pathlib.Path(config.paths.save_dir, "model").write_text(str(config.lr))
main()
"""


def refusal(settings):
    return " ".join(item.explanation for item in found(settings) if item.id == "shared-output")


def script(folder, *words, **more):
    (folder / "train.py").write_text("import torch")
    return Settings((sys.executable, "train.py", *words), str(folder), **more)


def models(folder):
    return sorted(path.read_text() for path in folder.rglob("model"))


@pytest.mark.parametrize("framework", ["verl", "easyr1", "swift", "rllib", "demo"])
def test_a_clone_of_each_preset_writes_elsewhere_and_is_accepted(framework):
    original = preset(framework)
    copy = cloned(original)
    assert output_folder(resolve(copy)) not in (None, output_folder(resolve(original)))
    assert refusal(copy) == ""


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.yaml", "# mine\noutput_dir: out/sft  # the model\n"),
        ("c.yml", '\ufeffoutput_dir: "out/sft/"\r\n'),
        ("c.json", '{"output_dir": "out/sft"}'),
    ],
)
@pytest.mark.slow
def test_a_sweep_of_a_run_with_its_output_in_a_file_spares_the_original(tmp_path, name, text):
    write_files(tmp_path, {"train.py": FILE_FIRST})
    (tmp_path / name).write_bytes(text.encode())
    command = (sys.executable, "train.py", "--config", name, "--lr", "0")
    assert trainmedic("run", "--wait", "--", *command, cwd=tmp_path).status == 0
    sweep = trainmedic("run", "--json", "--wait", "--from", "last", "--sweep", "lr=1,2").json
    assert (models(tmp_path), (tmp_path / "out/sft/model").read_text()) == (["0", "1", "2"], "0")
    assert (tmp_path / name).read_bytes() == text.encode()
    assert Path(sweep[0]["command"][3]).read_text().count("#") == text.count("#")


@pytest.mark.slow
def test_a_sweep_of_a_hydra_program_moves_what_its_config_groups_name(tmp_path):
    files = {
        "train.py": HYDRA,
        "conf/config.yaml": "defaults: [{paths: local}, _self_]\nlr: 0",
        "conf/paths/local.yaml": "save_dir: out/hydra",
    }
    write_files(tmp_path, files)
    result = trainmedic(
        "run", "--wait", "--sweep", "lr=1,2", "--", sys.executable, "train.py", cwd=tmp_path
    )
    assert (result.status, models(tmp_path)) == (0, ["1", "2"])
    assert not (tmp_path / "out/hydra").exists()


@pytest.mark.parametrize("is_installed", [True, False])
def test_an_easyr1_clone_does_not_resume_the_folder_in_its_config(tmp_path, is_installed):
    config = "trainer: {save_checkpoint_path: out/mine, find_last_checkpoint: true}"
    tracker = json.dumps({"last_global_step": 10})
    files = {"c.yaml": config, "out/mine/checkpoint_tracker.json": tracker}
    write_files(tmp_path, files | (EASYR1 if is_installed else {}))
    original = Settings((sys.executable, "-m", "verl.trainer.main", "config=c.yaml"), str(tmp_path))
    assert resume_source(resolve(original)).path == tmp_path / "out/mine/global_step_10"
    copy = cloned(original, "-2")
    assert (output_folder(resolve(copy)), refusal(copy)) == (tmp_path / "out/mine-2", "")
    assert resume_source(resolve(copy)) is None


def test_a_swift_clone_leaves_the_checkpoint_and_the_folder_in_its_file(tmp_path):
    text = "output_dir: out\nadd_version: false\nresume_from_checkpoint: out/checkpoint-4\n"
    (tmp_path / "c.yaml").write_text(text)
    copy = resolve(cloned(Settings(("swift", "sft", "c.yaml"), str(tmp_path)), "-2"))
    assert (output_folder(copy), resume_source(copy)) == (tmp_path / "out-2", None)


def test_all_of_verls_outputs_move_also_from_its_config_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("VERL_FILE_LOGGER_PATH", "metrics.jsonl")
    file = write_verl(tmp_path) / "verl/trainer/config/ppo_trainer.yaml"
    file.write_text(
        file.read_text().replace("  nnodes: 1", "  nnodes: 1\n  rollout_data_dir: dumps")
    )
    original = verl(tmp_path, "+trainer.validation_data_dir=checkpoints/p/e/val")
    copy = resolve(cloned(original, "-2"))
    assert output_folder(copy) == tmp_path / "checkpoints/p/e-2"
    assert copy.get("trainer.rollout_data_dir") == "dumps-2"
    assert copy.get("trainer.validation_data_dir") == f"{tmp_path}/checkpoints/p/e-2/val"
    assert copy.variable("VERL_FILE_LOGGER_PATH") == "metrics-2.jsonl"


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("--output-dir a/ --logging_dir a/tb", "--output-dir a-2 --logging_dir a-2/tb"),
        ("--save_path m.pt --run_name r", "--save_path m-2.pt --run_name r-2"),
        ("--out . --load_ckpt_path old", "--out ./2 --load_ckpt_path old"),
        ("--ckpt_path train.py --outdir o", "--ckpt_path train.py --outdir o-2"),
        ("rows.json --out o", "rows.json --out o-2"),
        ("--ckpt_dir new --cache_dir c", "--ckpt_dir new-2 --cache_dir c"),
    ],
)
def test_a_scripts_outputs_move_and_its_inputs_stay(tmp_path, given, expected):
    (tmp_path / "rows.json").write_text("[1, 2]")
    copy = cloned(script(tmp_path, *given.split()), "-2")
    assert (copy.command[2:], refusal(copy)) == (tuple(expected.split()), "")


def test_an_output_that_only_the_scripts_default_names_moves_too(tmp_path):
    original = script(tmp_path)
    (tmp_path / "train.py").write_text("import torch\np.add_argument('--save-dir', default='runs')")
    assert cloned(original, "-2").command[2:] == ("--save-dir", "runs-2")


@pytest.mark.parametrize(
    ("words", "text", "reason"),
    [
        ((), "", "shows where this program saves"),
        (("--log_dir", "logs"), "", "shows where this program saves"),
        (("--config", "absent.yaml", "--output_dir", "o"), "", "`absent.yaml` cannot be read"),
        (("c.yaml",), "output_dir: o\nhub_token: swordfish", "holds the secret `hub_token`"),
        (("c.yaml",), "output_dir: o\ninclude: base.yaml", "includes other files"),
        (("c.yaml",), "output_dir: o\noutput_dir: p", "could not be edited"),
        (("--checkpoint_dir", "."), "", "may read or write there"),
    ],
)
def test_a_copy_that_is_not_sure_of_its_outputs_is_refused(tmp_path, words, text, reason):
    (tmp_path / "c.yaml").write_text(text)
    original = script(tmp_path, *words)
    assert (reason in refusal(cloned(original)), refusal(original)) == (True, "")


def test_a_copy_that_is_pointed_back_at_the_original_is_refused_also_as_a_draft(tmp_path):
    original = script(tmp_path, "--output_dir", "out")
    (tmp_path / "link").symlink_to("out")
    keep_draft(replace(cloned(original), command=(*original.command[:3], "link")))
    assert "where the original writes" in refusal(kept_draft())


def test_exporting_a_copy_that_may_share_an_output_says_so(tmp_path):
    trainmedic("run", "--wait", "--", "touch", "model", cwd=tmp_path)
    result = trainmedic("export", "--from", "last")
    assert (result.status, "could overwrite another run's output" in result.err) == (0, True)


@pytest.mark.slow
def test_a_refused_clone_and_sweep_start_only_when_forced(tmp_path):
    (tmp_path / "go.sh").write_text("echo 1 >> model")
    assert trainmedic("run", "--wait", "--", "bash", "go.sh", cwd=tmp_path).status == 0
    for more in ((), ("--sweep", "lr=1")):
        before = models(tmp_path)
        refused = trainmedic("run", "--wait", "--from", "last", *more)
        assert (refused.status, models(tmp_path)) == (1, before)
        assert "where this program saves" in " ".join((refused.out + refused.err).split())
        assert trainmedic("run", "--wait", "--force", "--from", "last", *more).status == 0
        assert models(tmp_path) != before


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (("bash", "-c", 'until [ -e go ]; do sleep 1; done; echo "a > $B" >&2 # rm'), True),
        (("python3", "-c", "import os, sys; print(os.environ, sys.argv)"), True),
        (("sleep", "1"), True),
        (("bash", "-c", "echo 1 > model"), False),
        (("bash", "-c", 'echo "$(python train.py)"'), False),
        (("bash", "-c", '"$PYTHON" train.py'), False),
        (("bash", "-c", "env A=1 ./train"), False),
        (("python3", "-c", "import os; os.remove('model')"), False),
        (("python3", "-c", "open('model', 'w')"), False),
        (("python3", "-m", "train"), False),
    ],
)
def test_only_plainly_harmless_commands_count_as_writing_nothing(command, expected):
    assert writes_nothing(Settings(command)) == expected
