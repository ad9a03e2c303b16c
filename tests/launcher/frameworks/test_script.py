"""A plain script's source gives its flags, their roles, and the fixes of a wrong command."""

import pytest
from support.checking import found, ids, write_files
from support.own_programs import first_fix, program

from trainmedic.launcher.frameworks.resolver import resolve
from trainmedic.launcher.outputs.checkpoints import resume_changes
from trainmedic.triage.core.roles import Role

SCRIPT = """
import argparse
parser = argparse.ArgumentParser()
parser.add_argument("-b", "--batch-size", type=int, default=32)
parser.add_argument("--lr", type=float, default=0.1)
parser.add_argument("--epochs", type=int, default=1)
parser.add_argument("--logger", choices=["tb", "csv"], default="tb")
parser.add_argument("--shuffle", choices=["true", "false"])
parser.add_argument("--amp", action="store_true")
parser.add_argument("--device", default="cpu")
parser.add_argument("--ckpt_path", default="out/model.pt")
parser.add_argument("--resume", action="store_true")
parser.parse_args()
"""


@pytest.fixture
def project(tmp_path):
    write_files(tmp_path, {"train.py": SCRIPT})
    return tmp_path


@pytest.mark.parametrize(
    ("words", "check", "fixed"),
    [
        ("--epcohs 3", "unknown-option", "--epochs 3"),
        ("--batch_size 4", "unknown-option", "--batch-size 4"),
        ("--learning-rate 1e-3", "unknown-option", "--lr 1e-3"),
        ("--ampp", "unknown-option", "--amp"),
        ("--logger cvs", "bad-choice", "--logger csv"),
        ("--epochs 1e2", "bad-number", "--epochs 100"),
        ("-b 4.0", "bad-number", "-b 4"),
        ("--amp True", "bad-switch", "--amp"),
        ("--amp false", "bad-switch", ""),
    ],
)
def test_a_mistake_is_found_and_fixed(project, words, check, fixed):
    assert first_fix(program(project, words)) == (check, fixed)


def test_what_argparse_accepts_is_accepted(project):
    settings = program(project, "--epoch 1_000 --lr inf --shuffle true -b 4")
    assert (found(settings), found(settings, "warning")) == ([], [])
    assert resolve(settings).get(Role.MICRO_BATCH) == 4


def test_a_parser_that_other_code_adds_to_gives_only_warnings(project):
    helper = "def add(parser): parser.add_argument('--width')"
    write_files(project, {"train.py": f"{SCRIPT}import net\nnet.add(parser)", "net.py": helper})
    settings = program(project, "--width 2 --depth 2")
    assert (ids(settings), [item.options for item in found(settings, "warning")]) == (
        [],
        [("depth",)],
    )


def test_only_options_that_fit_a_role_get_it(project):
    config = resolve(program(project))
    assert config.roles == {
        Role.SCRIPT: "script",
        Role.MICRO_BATCH: "batch-size",
        Role.LEARNING_RATE: "lr",
        Role.ACCELERATOR: "device",
        Role.RESUME: "resume",
    }
    assert resume_changes(config, project / "step_2.pt") == {"resume": "(on)"}


def test_a_gpu_that_is_not_there_is_only_a_warning(project, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    (finding,) = (
        item
        for item in found(program(project, "--device cuda:0"), "warning", machine=True)
        if item.id == "no-gpu"
    )
    assert finding.fixes[0].changes == {"device": "cpu"}
