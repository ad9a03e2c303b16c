"""A plain script's source gives its flags, their roles, and the fixes of a wrong command."""

import pytest
from support.checking import check, found, ids, write_files
from support.own_programs import diagnosed, first_fix, program

from trainmedic.launcher.frameworks import framework_of
from trainmedic.launcher.frameworks.resolver import resolve
from trainmedic.launcher.outputs.checkpoints import resume_changes
from trainmedic.triage.core.roles import Role

SCRIPT = """
import argparse
LOGGERS = ["tb", "csv"]
parser = argparse.ArgumentParser()
parser.add_argument("-b", "--batch-size", type=int, default=32)
parser.add_argument("--lr", type=float, default=0.1)
parser.add_argument("--epochs", type=int, default=1)
parser.add_argument("--logger", choices=LOGGERS, default="tb")
parser.add_argument("--milestones", type=int, nargs="+")
parser.add_argument("--size", type=int, nargs=2)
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
    ("words", "check_id", "fixed"),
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
        ("--lr 0,01", "bad-number", "--lr 0.01"),
        ("--milestones 1,2", "bad-number", "--milestones 1 2"),
        ("--milestones [1, 2] --amp", "bad-number", "--milestones 1 2 --amp"),
        ("lr=1 --amp", "unknown-option", "--lr 1 --amp"),
        ("batch_size=4", "unknown-option", "--batch-size 4"),
        ("-epochs 3", "unknown-option", "--epochs 3"),
        ("--amp \u2014lr 1", "unknown-option", "--amp --lr 1"),
    ],
)
def test_a_mistake_is_found_and_fixed(project, words, check_id, fixed):
    assert first_fix(program(project, words)) == (check_id, fixed)


def test_what_argparse_accepts_is_accepted(project):
    settings = program(project, "--epoch 1_000 --lr inf --shuffle true -b=4 --milestones 1 2")
    assert (found(settings), found(settings, "warning")) == ([], [])
    assert resolve(settings).get(Role.MICRO_BATCH) == 4


def test_a_positional_is_an_option_that_a_fix_can_change(tmp_path):
    script = SCRIPT.replace("parser.parse_args", "parser.add_argument('data')\nparser.parse_args")
    write_files(tmp_path, {"train.py": script})
    assert first_fix(program(tmp_path, "--data rows")) == ("unknown-option", "rows")
    for words in ("--amp a=1", "--size 1 2 a=1", "a=1 --milestones 1 2"):
        settings = program(tmp_path, words)
        assert (found(settings), resolve(settings).get("data")) == ([], "a=1")
        edited = framework_of(settings).edited(settings, {"data": "new"})
        assert edited.command == program(tmp_path, words.replace("a=1", "new")).command


@pytest.mark.parametrize(
    ("logger", "error"),
    [
        ("wandb", "wandb.errors.errors.UsageError: api_key not configured (no-tty)."),
        ("tb", "ModuleNotFoundError: No module named 'tensorboard'"),
    ],
)
def test_no_fix_gives_a_logger_that_the_script_lacks(project, logger, error):
    """verl's word for no tracker is `[console]`, which this script would refuse."""
    config = resolve(program(project, f"--logger {logger}"))
    findings = [*diagnosed(error, config), *check(config.settings)]
    offered = {fix.changes.get("logger") for item in findings for fix in item.fixes}
    assert findings
    assert offered <= {None, "tb", "csv"}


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
