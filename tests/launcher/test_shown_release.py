"""Tests that a pasted log's frames and options decide which of verl's rules speak."""

import pytest
from support.logs import findings_of

from trainmedic.launcher.checks.urgency import most_urgent_first
from trainmedic.launcher.options.releases import range_shown_by
from trainmedic.launcher.options.spec import framework_spec
from trainmedic.triage.core.findings import Finding

ONE_GPU = "AssertionError: rollout world_size: 1 is not divisible by infer_tp: 2"
OVERRIDES = [
    "algorithm.adv_estimator=grpo",
    "data.train_batch_size=4",
    "actor_rollout_ref.model.path=/models/Qwen2.5-7B-Instruct",
    "actor_rollout_ref.actor.ppo_mini_batch_size=16",
    "actor_rollout_ref.actor.ppo_micro_batch_size_per_gpu=4",
    "actor_rollout_ref.rollout.log_prob_micro_batch_size=64",
    "actor_rollout_ref.rollout.name=vllm",
    "actor_rollout_ref.rollout.n=4",
    "reward_model.reward_manager=prime",
    "trainer.logger=[wandb]",
    "trainer.save_freq=50",
    "trainer.n_gpus_per_node=1",
]


def crash(*places, overrides=OVERRIDES, error=ONE_GPU):
    frames = (place.partition(":") for place in ("trainer/main_ppo.py:main", *places))
    rows = [f'  File "/src/verl/{path}", line 9, in {name}' for path, _, name in frames]
    start = [
        f"Error executing job with overrides: {overrides}",
        "Traceback (most recent call last):",
    ]
    return findings_of("\n".join([*start, *rows, error]))[0]


def ahead(finding):
    fix = next(fix for fix in finding.fixes if fix.safety == "safe")
    return {item.id: item for item in fix.remaining}


@pytest.mark.parametrize(
    ("places", "options", "expected"),
    [
        ([], [], ((), None)),
        (["trainer/main_ppo.py:main_task"], [], ((), (0, 3))),
        (["trainer/main_ppo.py:run_ppo"], [], ((0, 2), None)),
        (["trainer/main_ppo.py:run", "workers/fsdp_workers.py:init"], [], ((0, 3), (0, 8))),
        (["workers/fsdp_workers.py:init"], ["ray_kwargs.ray_init.num_cpus"], ((0, 6), (0, 8))),
        ([], ["ray_init.num_cpus"], ((0, 4), (0, 6))),
        ([], ["reward_model.enable", "+trainer.use_v1"], ((), None)),
        (["recipe/trainer/main_ppo.py:main_task"], [], ((), None)),
        # A commit between 0.2 and 0.3 has marks of both.
        (["trainer/main_ppo.py:main_task"], ["data.truncation"], ((0, 2), (0, 4))),
    ],
)
def test_frames_and_options_bound_the_release(places, options, expected):
    pairs = [f"/src/verl/{place}".partition(":")[::2] for place in places]
    shown = range_shown_by(framework_spec("verl").releases, pairs, options)
    assert (shown.since, shown.before) == expected


def test_a_fork_of_0_2_hears_nothing_of_later_releases_and_the_memory_comes_first():
    problems = ahead(crash("trainer/main_ppo.py:main_task", "workers/fsdp_workers.py:init_model"))
    assert list(problems) == ["model-too-large", "one-gpu-load-format", "mini-batch", "no-metrics"]
    assert "silently scales the loss" in problems["mini-batch"].explanation
    assert not any("and newer" in item.explanation for item in problems.values())


def test_a_rule_of_the_shown_release_is_certain_and_one_of_an_older_release_is_silent():
    problems = ahead(crash("trainer/main_ppo.py:run", "workers/fsdp_workers.py:init_model"))
    assert list(problems) == ["mini-batch", "model-too-large", "no-metrics"]
    assert problems["mini-batch"].severity == "error"


def test_a_rule_that_only_some_possible_releases_have_says_which():
    problems = ahead(crash("trainer/main_ppo.py:run"))
    assert problems["overall-micro-batch"].severity == "warning"
    assert "verl 0.9 and newer" in problems["overall-micro-batch"].explanation


def test_an_option_that_hydra_refused_is_no_sign_of_a_release():
    overrides = [*OVERRIDES, "trainer.use_v1=true"]
    assert "one-gpu-load-format" not in ahead(crash(overrides=overrides))
    error = f"{ONE_GPU}\nCould not override 'trainer.use_v1'."
    assert "one-gpu-load-format" in ahead(crash(overrides=overrides, error=error))


def test_an_early_fork_is_offered_no_option_that_it_lacks():
    overrides = ["data.max_prompt_length=512", "actor_rollout_ref.rollout.n=4"]
    error = "NotImplementedError: sequence_length=700 is larger than max_length=512"
    task = (
        "ray.exceptions.RayTaskError(NotImplementedError): ray::main_task() (pid=4, ip=127.0.0.1)"
    )
    early = crash(overrides=overrides, error=f"{task}\n{error}")
    assert [fix.changes for fix in early.fixes] == [{"data.max_prompt_length": "768"}, {}]
    assert "filter_overlong_prompts" not in early.fixes[1].detail
    later = crash("trainer/main_ppo.py:run", overrides=overrides, error=error)
    assert any("data.filter_overlong_prompts" in fix.changes for fix in later.fixes)


def test_certain_failures_come_before_likely_ones_and_those_before_notes():
    order = [
        Finding("no-engine", "config", "error", "", ""),
        Finding("model-too-large", "gpu-memory", "warning", "", ""),
        Finding("context", "sequence-length", "warning", "", ""),
        Finding("never-saves", "checkpoint", "warning", "", ""),
        Finding("no-metrics", "config", "warning", "", ""),
    ]
    assert most_urgent_first(reversed(order)) == order
