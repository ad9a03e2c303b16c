"""Lets real launchers fail, and recovers from their output the command that started them."""

import os
import subprocess
from itertools import pairwise

import pytest
from support.recovering import LAUNCHER_OPTIONS, OTHER_OPTIONS, report_of


@pytest.fixture
def recovered(framework_python, offline, tmp_path):
    (tmp_path / "train.py").write_text("raise MemoryError\n")

    def run(environment, command, **variables):
        folder = framework_python(environment).parent
        env = {**os.environ, **offline, **variables, "PATH": f"{folder}:{os.defpath}"}
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        ended = subprocess.run(command, cwd=tmp_path, env=env, check=False, **output)
        return report_of(ended.stdout).settings

    return run


def test_swift(recovered):
    command = ("swift", "sft", "--dataset", "a", "b", "--model_kwargs", '{"a": 1}', "--bogus", "1")
    assert recovered("swift", command).command == command


def test_llamafactory(recovered):
    command = ("llamafactory-cli", "train", "missing.yaml", "learning_rate=1e-4")
    variables = {"FORCE_TORCHRUN": "1", "NPROC_PER_NODE": "1"}
    settings = recovered("llamafactory", command, **variables)
    assert (settings.command, settings.env) == (command, variables)


def test_accelerate(recovered):
    program = ("train.py", "--note", "a b")
    settings = recovered("trl", ("accelerate", "launch", "--cpu", *program))
    assert settings.command == ("accelerate", "launch", LAUNCHER_OPTIONS, *program)


def test_a_printed_trainer_config(recovered):
    code = "import trl; print(trl.SFTConfig('a b', learning_rate=3e-4, use_cpu=True, bf16=False))"
    command = recovered("trl", ("python", "-c", code)).command
    pairs = set(pairwise(command))
    assert {("--output_dir", "a b"), ("--learning_rate", "0.0003")} <= pairs
    assert "--seed" not in command
    assert command[-1] == OTHER_OPTIONS
