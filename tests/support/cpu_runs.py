"""Drives verl and EasyR1 on the CPU stage through the command line, as if there were one GPU."""

import csv
import os
import subprocess
import time
from pathlib import Path

import psutil
import pytest
from safetensors.torch import load_file

from .command_line import trainmedic
from .local_ray import local_ray
from .stand_in_driver import compile_driver
from .trainer_runs import write_model

STAGE = Path(__file__).parents[1] / "frameworks/cpu_stage"
PATIENCE_SECONDS = 1800
STEPS = 4
SAVE_EVERY = 2
LEARNING_RATE = 0.01  # about how far Adam moves a weight in one step
REWARD = "critic/score/mean"


def write_metadata(folder, name, version):
    """Gives a stand-in the version that this trainer asks for."""
    info = folder / f"{name}-{version}.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
    (info / "top_level.txt").write_text(f"{name}\n")


class CpuProject:
    """Is a home folder with a tiny model and `data/gsm8k`, whose runs pause at their first save."""

    def __init__(self, python, home, env, vllm_version, reward):
        """`reward` is the mean that the trainer gives to one right and one wrong answer."""
        self.python, self.home, self.reward = python, home, reward
        self.model, self.data, self.output = home / "model", home / "data/gsm8k", home / "out"
        write_model(python, home)
        subprocess.run([python, STAGE / "write_gsm8k.py", self.data], check=True)
        write_metadata(home / "packages", "vllm", vllm_version)
        write_metadata(home / "packages", "flash_attn", "2.8.3")
        self.search_path = os.pathsep.join(map(str, [STAGE, home / "packages"]))
        # The link leads nowhere until that step is saved.
        self.pause = home / "pause"
        self.pause.symlink_to(self.output / f"global_step_{SAVE_EVERY}")
        self.env = {
            **env,
            **local_ray(home),
            **compile_driver(home),
            "STAND_IN_GPUS": "1",
            "STAND_IN_IDLE": "1",
            "CUDA_VISIBLE_DEVICES": None,
            "CPU_STAGE_PAUSE": str(self.pause),
            "OMP_NUM_THREADS": "1",
            "TORCHDYNAMO_DISABLE": "1",
            "RAY_ADDRESS": "local",
            "RAY_TMPDIR": None,  # each run then gets a short one of its own
            "RAY_enable_worker_prestart": "0",
            "RAY_prestart_worker_first_driver": "0",
            "RAY_worker_register_timeout_seconds": str(PATIENCE_SECONDS),
        }

    def execute(self, *words):
        result = trainmedic(*words, env=self.env, cwd=self.home, timeout=PATIENCE_SECONDS)
        assert result.out, result.err
        return result

    def call(self, subcommand, *words):
        return self.execute(subcommand, "--json", *words).json

    def source(self, preset, options):
        """Returns the words that name a preset with these options, on the stage."""
        words = ["--preset", preset, "--interpreter", self.python]
        words += ["--env", f"PYTHONPATH={self.search_path}"]
        for name, value in options.items():
            words += ["--set", f"{name}={value}"]
        return words

    def launch(self, source):
        """Launches without force, since the checks must find no error in settings that train."""
        run = self.call("run", *source)
        assert "id" in run, run["findings"]
        return run

    def curve(self, run, metric):
        """Returns the metric's value at each step."""
        rows = csv.DictReader(self.execute("metrics", run["id"], metric).out.splitlines())
        return {int(row["step"]): float(row["value"]) for row in rows if row["metric"] == metric}

    def wait_for_pause(self, run):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (self.pause.exists() and SAVE_EVERY in self.curve(run, REWARD)):
            assert self.call("list")[0]["status"] in {"queued", "running"}, log_end(run)
            assert time.monotonic() < deadline, log_end(run)
            time.sleep(10)

    def trainer_processes(self):
        """Finds them by a variable that only a run's processes have, and not as Trainmedic does."""
        return [
            process.info["cmdline"]
            for process in psutil.process_iter(["environ", "cmdline"])
            if (variables := process.info["environ"] or {}).get("HOME") == str(self.home)
            and variables.get("PYTHONPATH", "").endswith(self.search_path)
        ]

    def stop_at_pause(self, run):
        self.wait_for_pause(run)
        shown = self.execute("show", run["id"]).out
        assert f"running at step {SAVE_EVERY} of {STEPS}" in shown, shown
        assert f"reward: {self.reward:.4g}" in shown, shown
        assert self.trainer_processes()
        stopped = self.call("stop", run["id"])
        assert (stopped["status"], stopped["findings"]) == ("stopped", []), stopped["findings"]
        assert self.trainer_processes() == []

    def resume_to_the_end(self, run):
        self.pause.unlink()
        resumed = self.call("resume", "--wait", run["id"])
        assert resumed["status"] == "succeeded", log_end(resumed)
        assert not resumed["findings"], resumed["findings"]
        assert self.trainer_processes() == []

        assert self.curve(run, REWARD) == dict.fromkeys([1, 2], pytest.approx(self.reward))
        assert self.curve(resumed, REWARD) == dict.fromkeys(
            [1, 2, 3, 4], pytest.approx(self.reward)
        )
        norms = self.curve(resumed, "actor/grad_norm")
        assert [step for step, norm in norms.items() if norm > 0] == [1, 2, 3, 4], norms
        # No step takes the same time twice, so these were joined on, and not trained again.
        before, after = (self.curve(item, "timing_s/step") for item in (run, resumed))
        assert before == {step: after[step] for step in (1, 2)}
        return resumed

    def merge(self, target):
        """Merges the last step, whose weights must be the model's own, a little trained."""
        assert self.call("inspect", self.output)["newest_complete"]["step"] == STEPS
        merged = self.call("merge", "--wait", self.output)
        assert merged["status"] == "succeeded", log_end(merged)
        initial = load_file(self.model / "model.safetensors")
        trained = load_file(self.output / f"global_step_{STEPS}" / target / "model.safetensors")
        assert trained.keys() == initial.keys()
        change = max((trained[name] - initial[name]).abs().max() for name in initial)
        assert LEARNING_RATE < change < 2 * STEPS * LEARNING_RATE


def log_end(run):
    return Path(run["log"]).read_text(errors="replace")[-6000:]
