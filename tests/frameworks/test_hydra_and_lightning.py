"""Real Hydra and Lightning programs fail, are fixed, are killed, resume, and are copied."""

import shlex
import shutil
from pathlib import Path

import pytest
from support.command_line import trainmedic

from trainmedic.launcher.actions.report import run_report
from trainmedic.launcher.runs.store import RunStore

HERE = Path(__file__).parent
STOPPER = "--trainer.callbacks+=EarlyStopping --trainer.callbacks.monitor"

# Each has its project, a command with one mistake, the corrected word, and its learning rate.
# All train for 12 steps, and save after every fourth.
PROGRAMS = {
    "flags": ("lightning_project", "python with_flags.py --monitor val_los", "val_loss", "lr"),
    "cli": (
        "lightning_project",
        f"python with_cli.py fit --config fit.yaml {STOPPER} val_los",
        "val_loss",
        "model.lr",
    ),
    "lightning-and-hydra": (
        "lightning_project",
        "python with_hydra.py callbacks.checkpoint.monitor=val/loss",
        "callbacks.checkpoint.monitor=val_loss",
        "model.lr",
    ),
    "hydra": ("hydra_project", "python train.py optim=adam", "optim=adamw", "optim.lr"),
    "hydra-and-torchrun": (
        "hydra_project",
        "torchrun --standalone --nproc_per_node 2 train.py stpes=12",
        "steps=12",
        "optim.lr",
    ),
}


def report_of(run):
    return run_report(RunStore().find(run["id"]))


def saved_by(run):
    """Returns the content of each checkpoint that the run lists as its own."""
    return {path: path.read_bytes() for path in report_of(run).step_folders}


@pytest.mark.parametrize("program", PROGRAMS)
def test_it_is_fixed_resumed_and_copied(program, framework_python, tmp_path):
    project, command, corrected, rate = PROGRAMS[program]
    shutil.copytree(HERE / project, tmp_path, dirs_exist_ok=True)

    def call(subcommand, *words):
        return trainmedic(subcommand, "--json", "--wait", *words, cwd=tmp_path, timeout=600).json

    place = ("--interpreter", framework_python("lightning"), "--env", "KILL_AT_STEP=6")
    failed = call("run", "--force", *place, "--", *shlex.split(command))
    assert (failed["status"], failed["findings"][0]["kind"]) == ("failed", "config")

    killed = call("fix", "--trust", "last")
    assert corrected in killed["command"]
    fixes = [fix for fix in killed["findings"][0]["fixes"] if fix["safety"] != "manual"]
    assert (killed["status"], fixes[0]["title"]) == ("failed", "Resume from step 4")

    resumed = call("fix", "last")
    assert (resumed["status"], resumed["fix_outcome"]) == ("succeeded", "worked")
    report = report_of(resumed)
    losses = next(report.metrics[name] for name in ("train_loss", "loss") if name in report.metrics)
    assert len(losses.steps) == 12  # with the four from before the kill
    assert (report.progress.step, report.progress.total) == (12, 12)

    originals = [saved_by(killed), saved_by(resumed)]
    source = ("--from", killed["id"], "--env", "KILL_AT_STEP=never")
    copies = [call("run", *source), *call("run", *source, "--sweep", f"{rate}=0.02,0.03")]
    assert [run["status"] for run in copies] == ["succeeded"] * 3
    assert [saved_by(killed), saved_by(resumed)] == originals
    paths = [list(saved_by(run)) for run in (killed, *copies)]
    assert all(paths)
    assert len({path for own in paths for path in own}) == sum(map(len, paths))
