"""Real verl, TRL and ms-swift fail, and the card explains it from their installed source."""

import re
from pathlib import Path

import pytest
from support.command_line import trainmedic
from support.local_ray import local_ray

VERL = (
    "-m verl.trainer.main_ppo actor_rollout_ref.rollout.name=vllm algorithm.adv_estimator=grpo "
    "actor_rollout_ref.actor.ppo_micro_batch_size_per_gpu=2 "
    "actor_rollout_ref.rollout.log_prob_micro_batch_size_per_gpu=2"
)
SCHEDULE = "actor_rollout_ref.actor.optim.lr_scheduler_type"
# The statements of verl's metrics up to 0.6, in a Ray task as they are there.
EMPTY_MASK = """\
import ray, torch

@ray.remote
def metrics(advantages, mask):
    response_mask = mask.bool()
    valid_adv = torch.masked_select(advantages, response_mask)
    return {
        "mean": torch.mean(valid_adv).detach().item(),
        "max": torch.max(valid_adv).detach().item(),
    }

ray.init(num_cpus=1, include_dashboard=False)
ray.get(metrics.remote(torch.ones(32, 128), torch.zeros(32, 128)))
"""


@pytest.fixture
def call(offline, tmp_path):
    def call_once(subcommand, *words, stdin=b""):
        env = offline | local_ray(tmp_path)
        result = trainmedic(
            subcommand, "--json", *words, stdin=stdin, env=env, cwd=tmp_path, timeout=900
        )
        assert result.out, result.err
        return result.json

    return call_once


def as_a_paste(run):
    text = Path(run["log"]).read_text()
    return re.sub(r'File "[^"]*/site-packages/', 'File "/workspace/checkout/', text).encode()


def test_verls_bare_assert_is_readable_in_a_run_and_in_a_paste(framework_python, call, tmp_path):
    python = framework_python("verl")
    run = call("run", "--force", "--wait", "--", python, *VERL.split(), f"{SCHEDULE}=cosin")
    pastes = [
        call("diagnose", *choice, "-", stdin=as_a_paste(run))
        for choice in (("--project", tmp_path), ("--interpreter", python))
    ]
    for report in (run, *pastes):
        cause = report["findings"][0]
        assert "is 'cosin', and must be 'constant' or 'cosine'" in cause["title"]
        assert cause["raising_source"]["path"].endswith("verl/workers/config/optimizer.py")
        assert f"is the option `{SCHEDULE}`" in cause["explanation"]
        assert cause["fixes"][0]["changes"] == {SCHEDULE: "cosine"}


def test_an_empty_mask_in_a_ray_task_is_named(framework_python, call, tmp_path):
    (tmp_path / "train.py").write_text(EMPTY_MASK)
    run = call("run", "--force", "--wait", "--", framework_python("verl"), "train.py")
    assert run["findings"][0]["explanation"].startswith(
        "`response_mask` is bool[32, 128] with 0 true, so `valid_adv` is empty."
    )


def test_trls_computed_batch_is_traced_to_its_flags(framework_python, call):
    options = (
        "grpo --model_name_or_path m --dataset_name d --use_cpu --output_dir out "
        "--num_generations 7 --per_device_train_batch_size 4 --gradient_accumulation_steps 3"
    )
    program = framework_python("trl").with_name("trl")
    cause = call("run", "--force", "--wait", "--", program, *options.split())["findings"][0]
    assert (
        "`self.generation_batch_size` comes from `per_device_train_batch_size` (4) and "
        "`gradient_accumulation_steps` (3)."
    ) in cause["explanation"]
    assert "full prompt groups" in cause["raising_source"]["comment"]


def test_swifts_condition_is_traced_to_its_flag(framework_python, tiny_model, call, tmp_path):
    (tmp_path / "rows.jsonl").write_text('{"messages": [{"role": "user", "content": "a"}]}\n')
    options = (
        f"sft --model {tiny_model} --model_type llama --template chatml --check_model false "
        "--dataset rows.jsonl --use_cpu true --packing true"
    )
    program = framework_python("swift").with_name("swift")
    cause = call("run", "--force", "--wait", "--", program, *options.split())["findings"][0]
    assert "/swift/" in cause["raising_source"]["path"]
    assert "is the option `attn_impl`" in cause["explanation"]
