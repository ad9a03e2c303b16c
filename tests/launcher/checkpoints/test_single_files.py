"""A checkpoint may be one file, and a run resumes only from those that it wrote itself."""

import shutil
import subprocess
import sys

import pytest
from support.checking import write_files
from support.command_line import trainmedic

from trainmedic.launcher.actions.resume import resume_launch
from trainmedic.launcher.runs.store import RunStore
from trainmedic.triage.checkpoints.inspection import inspect
from trainmedic.triage.core.errors import UserError

SAVE = """
import torch
weights = {"pytorch-lightning_version": "2.6.6", "state_dict": {"weight": torch.ones(2)}}
for step in (4, 8):
    torch.save(weights | {"global_step": step, "optimizer_states": [{}]}, f"{step}.ckpt")
torch.save(weights | {"global_step": 12}, "weights.ckpt")
open("truncated.ckpt", "wb").write(open("8.ckpt", "rb").read()[:500])
"""
TRAIN = """
    import argparse, os, shutil
    parser = argparse.ArgumentParser()
    parser.add_argument("--saves", nargs="*", default=[])
    parser.add_argument("--resume_from")
    saves = parser.parse_args().saves
    for source, target in zip(saves[::2], saves[1::2]):
        os.makedirs(os.path.dirname(target), exist_ok=True)
        shutil.copyfile(source, target)
    raise SystemExit(1)
    """


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    subprocess.run([sys.executable, "-c", SAVE], cwd=folder, check=True)
    return folder


@pytest.mark.parametrize(
    ("files", "newest"),
    [
        ({"epoch_000.ckpt": "4", "last.ckpt": "8"}, "last.ckpt"),
        ({"epoch=1-step=8.ckpt": "8", "last.ckpt": "8"}, "epoch=1-step=8.ckpt"),
        ({"step_4.pt": "4", "step_8.pt": "truncated"}, "step_4.pt"),
        ({"last.ckpt": "4", "best.ckpt": "weights"}, "last.ckpt"),
    ],
)
def test_the_newest_complete_file_is_found(saved, tmp_path, files, newest):
    for name, source in files.items():
        shutil.copyfile(saved / f"{source}.ckpt", tmp_path / name)
    assert inspect(tmp_path).newest_complete.path.name == newest


@pytest.mark.slow
def test_each_run_resumes_from_its_own_file(saved, tmp_path):
    write_files(tmp_path, {"train.py": TRAIN, "overrides.yaml": "[]"})

    def run(*saves):
        command = (sys.executable, "train.py", "--saves", *saves)
        started = trainmedic("run", "--json", "--wait", "--", *command, cwd=tmp_path)
        return RunStore().find(started.json["id"])

    first, second = "logs/version_0/last.ckpt", "logs/version_1/step_4.pt"
    # Two ranks that start in different seconds have a folder of Hydra's each.
    third = "outputs/10-00-02/step_4.pt"
    ranks = [
        word
        for digit in "12"
        for word in ("overrides.yaml", f"outputs/10-00-0{digit}/.hydra/overrides.yaml")
    ]
    runs = [
        run(saved / "8.ckpt", first),
        run(saved / "4.ckpt", second, saved / "truncated.ckpt", "logs/version_1/step_8.pt"),
        run(*ranks, saved / "4.ckpt", third),
    ]
    for own, path in zip(runs, (first, second, third), strict=True):
        assert resume_launch(own).settings.command[-2:] == ("--resume_from", str(tmp_path / path))
    with pytest.raises(UserError, match="no checkpoint"):
        resume_launch(run())
