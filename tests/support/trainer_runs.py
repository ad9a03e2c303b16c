"""Drives real Trainer programs through the command line, as from an activated environment."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from .command_line import trainmedic

# With these, a run saves checkpoint-2 and checkpoint-4.
SHORT_RUN = """\
use_cpu: true
bf16: false
max_steps: 4
save_steps: 2
logging_steps: 1
per_device_train_batch_size: 2
learning_rate: 1.0e-3
report_to: none
"""


def write_model(python, folder):
    script = Path(__file__).with_name("write_tiny_model.py")
    subprocess.run([python, script], cwd=folder, check=True)
    return folder


def write_rows(path, row):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"{json.dumps(row)}\n" * 8)


class Project:
    def __init__(self, python, template, folder, env):
        shutil.copytree(template, folder, dirs_exist_ok=True)
        self.folder = folder
        self.env = env | {"PATH": f"{python.parent}:{os.environ['PATH']}", "OMP_NUM_THREADS": "1"}

    def call(self, subcommand, *words):
        result = trainmedic(
            subcommand, "--json", *words, env=self.env, cwd=self.folder, timeout=900
        )
        assert result.out, result.err
        return result.json

    def errors(self, command):
        findings = self.call("check", "--", *command.split())["findings"]
        assert "unchecked-options" not in [item["id"] for item in findings]
        return [item["id"] for item in findings if item["severity"] == "error"]

    def fail_and_fix(self, command):
        """Returns the run that the first fix starts, which must succeed."""
        failed = self.call("run", "--force", "--wait", "--", *command.split())
        assert failed["status"] == "failed"
        fixed = self.call("fix", "--trust", "--wait", "last")
        assert (fixed["status"], fixed["fix_outcome"]) == ("succeeded", "worked"), fixed["findings"]
        return fixed

    def resume(self, run):
        """Takes the last checkpoint away, so that only the last two steps are left to train."""
        output = Path(run["output"])
        shutil.rmtree(output / "checkpoint-4")
        resumed = self.call("resume", "--wait", run["id"])
        assert (resumed["status"], resumed["output"]) == ("succeeded", run["output"])
        assert Path(resumed["log"]).read_text().count("{'loss': ") == 2
        assert (output / "checkpoint-4/trainer_state.json").exists()

    def copy(self, run, weights, *words):
        """Starts a clone or a sweep, whose runs must each train from scratch into a new folder."""
        original = Path(run["output"], weights)
        before = original.stat().st_mtime_ns
        started = self.call("run", "--wait", "--from", run["id"], *words)
        copies = started if isinstance(started, list) else [started]
        for item in copies:
            assert item["status"] == "succeeded"
            assert Path(item["log"]).read_text().count("{'loss': ") == 4
            assert Path(item["output"], weights).exists()
        assert len({item["output"] for item in (run, *copies)}) == len(copies) + 1
        assert original.stat().st_mtime_ns == before
        return copies
