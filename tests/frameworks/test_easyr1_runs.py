"""Real EasyR1 trains on the CPU stage with real Ray and FSDP, and is stopped, resumed and merged."""

import os
from pathlib import Path

import pytest
from support.cpu_runs import LEARNING_RATE, SAVE_EVERY, STEPS, CpuProject

CHECKOUT = os.environ.get("EASYR1_CHECKOUT")

pytestmark = pytest.mark.skipif(not CHECKOUT, reason="EASYR1_CHECKOUT names no checkout of EasyR1")


def test_easyr1_keeps_its_curve_although_a_resume_empties_its_metric_file(
    framework_python, offline, tmp_path
):
    env = offline | {"PYTHONDONTWRITEBYTECODE": "1"}  # so that the checkout stays as it is
    # Its reward gives 0.9 for a right answer, and 0.1 for a format that these do not have.
    project = CpuProject(framework_python("verl-old"), tmp_path, env, "0.8.5", reward=0.45)
    options = {
        "worker.actor.model.model_path": project.model,
        "worker.actor.optim.lr": LEARNING_RATE,
        "worker.actor.global_batch_size": 2,
        "worker.rollout.n": 4,
        "data.train_files": project.data / "train.parquet",
        "data.val_files": project.data / "test.parquet",
        "data.rollout_batch_size": 2,
        "data.max_prompt_length": 320,
        "data.max_response_length": 32,
        "data.filter_overlong_prompts_workers": 1,
        "trainer.logger": "[file]",
        "trainer.max_steps": STEPS,
        "trainer.save_freq": SAVE_EVERY,
        "trainer.save_checkpoint_path": project.output,
    }
    source = project.source("easyr1/grpo-1-gpu", options)
    run = project.launch([*source, "--folder", Path(CHECKOUT).resolve()])
    project.stop_at_pause(run)
    project.resume_to_the_end(run)
    project.merge("actor/huggingface")
