"""Tests which of a model's suggestions become fixes, with the real adapters and rules."""

import shlex

import pytest

from trainmedic.launcher.actions.ask import about_log
from trainmedic.launcher.actions.fix import needs_consent
from trainmedic.launcher.diagnosis.model.answer import Answer
from trainmedic.launcher.diagnosis.of_log import Report
from trainmedic.launcher.settings import Settings

TP = "actor_rollout_ref.rollout.tensor_model_parallel_size"
VERL = (
    "python3 -m verl.trainer.main_ppo algorithm.adv_estimator=grpo data.train_batch_size=256 "
    "actor_rollout_ref.actor.ppo_mini_batch_size=64 actor_rollout_ref.rollout.n=8 "
    "actor_rollout_ref.actor.ppo_micro_batch_size_per_gpu=4 actor_rollout_ref.rollout.name=vllm "
    "actor_rollout_ref.rollout.log_prob_micro_batch_size_per_gpu=4 trainer.n_gpus_per_node=4 "
    f"trainer.nnodes=1 {TP}=2 actor_rollout_ref.model.path=Qwen/Qwen2.5-7B "
    "custom_reward_function.path=reward.py custom_reward_function.name=score "
    "reward_model.reward_manager=naive actor_rollout_ref.model.external_lib=null "
    "actor_rollout_ref.model.trust_remote_code=false trainer.max_actor_ckpt_to_keep=5 "
    "actor_rollout_ref.rollout.dtype=float16 trainer.resume_mode=auto"
)
OWN = "torchrun --nproc_per_node 2 train.py --lr 0.1 --algo ppo --amp --overwrite_output_dir false"


def reviewed(text, command=VERL, truncated=None):
    settings = command and Settings(tuple(shlex.split(command)))
    answer = Answer(text, "tiny", "http://localhost/v1", 0, "", truncated)
    return about_log(Report((), settings), []).review(answer)


def changes(review):
    return [dict(fix.changes) for fix in review.fixes]


def test_a_valid_suggestion_is_a_fix_that_is_labelled_and_never_safe():
    review = reviewed(f"Use fewer.\nSET {TP}=1\n")
    (fix,) = review.finding.fixes
    assert (fix.changes, fix.before, review.dropped) == ({TP: "1"}, {TP: "2"}, ())
    assert (review.finding.source, fix.safety, needs_consent(fix)) == (
        "model",
        "changes-training",
        True,
    )
    assert f"{TP}=1" in fix.command


@pytest.mark.parametrize(
    "line",
    [
        f"- `SET {TP}=1`",
        f"1. **SET** {TP} = 1.",
        f"```\nSET +{TP}='1'  # divides 4\n```",
        "SET tensor_model_parallel_size=1",
        f"SET {TP}=4\nSET {TP}=1\nSET option=value",
        f"<think>\nSET data.train_batch_size=512\n</think>\nSET {TP}=1",
    ],
)
def test_it_is_read_however_a_model_decorates_it(line):
    review = reviewed(line)
    assert (changes(review), review.dropped) == ([{TP: "1"}], ())


@pytest.mark.parametrize(
    ("command", "setting", "expected"),
    [
        (VERL, "data.truncation=left", {"data.truncation": "left"}),
        (VERL, "rollout.dtype=bfloat16", {"actor_rollout_ref.rollout.dtype": "bfloat16"}),
        (VERL, "data.filter_overlong_prompts=True", {"data.filter_overlong_prompts": "true"}),
        (OWN, "--lr=1.2345678e-5", {"lr": "1.2345678e-5"}),
        (f"{OWN} --target_kl 0.1", "target_kl=0.2", {"target_kl": "0.2"}),
        (OWN, "amp=false", {"amp": None}),
    ],
)
def test_numbers_switches_and_known_choices_are_taken(command, setting, expected):
    assert changes(reviewed(f"SET {setting}", command)) == [expected]


@pytest.mark.parametrize(
    ("command", "setting", "why"),
    [
        (VERL, f"{TP}=3", "The checks do not pass"),
        (VERL.replace(f"{TP}=2", f"{TP}=3"), "data.train_batch_size=512", "The checks do not pass"),
        (VERL, f"{TP}=2", "already has"),
        (VERL, f"{TP}=true", "takes a number"),
        (VERL, "trainer.magic=1", "no such option"),
        (VERL, "PYTHONPATH=/tmp", "no such option"),
        (VERL, "custom_reward_function.path=other.py", "its code"),
        (VERL, "custom_reward_function.name=system", "its code"),
        (VERL, "actor_rollout_ref.model.external_lib=1", "its code"),
        (VERL, "actor_rollout_ref.model.path=someone/else", "its code"),
        (VERL, "actor_rollout_ref.model.trust_remote_code=true", "its code"),
        (VERL, "reward_model.reward_manager=mine", "known choices"),
        (VERL, "data.train_batch_size=${oc.env:HOME}", "known choices"),
        (VERL, "data.train_batch_size=8; touch file", "known choices"),
        (VERL, "trainer.max_actor_ckpt_to_keep=1", "deletes"),
        (VERL, "trainer.resume_mode=disable", "resumes from"),
        (OWN, "script=other.py", "its code"),
        (OWN, "launcher=deepspeed", "its code"),
        (OWN, "launcher:no-python=true", "no such option"),
        (OWN, "algo=7", "known choices"),
        (f"{OWN} --gpu_ids 0", "gpu_ids=7", "which GPUs"),
        (OWN, "algo=other", "known choices"),
        (OWN, "lr=null", "empty value"),
        (OWN, "overwrite_output_dir=true", "deletes"),
        (None, "lr=1", "does not show its command"),
    ],
)
def test_any_other_suggestion_is_dropped_with_its_reason(command, setting, why):
    review = reviewed(f"SET {setting}", command)
    assert review.fixes == ()
    assert [(item.setting, why in item.why) for item in review.dropped] == [(setting, True)]


def test_settings_that_need_each_other_are_one_fix_and_a_bad_one_does_not_spoil_the_rest():
    mini = "actor_rollout_ref.actor.ppo_mini_batch_size"
    assert reviewed("SET data.train_batch_size=32").fixes == ()
    together = reviewed(f"SET data.train_batch_size=32\nSET {mini}=32")
    assert changes(together) == [{"data.train_batch_size": "32", mini: "32"}]
    mixed = reviewed(f"SET {TP}=3\nSET {mini}=32")
    assert (changes(mixed), mixed.dropped[0].setting) == ([{mini: "32"}], f"{TP}=3")


def test_the_last_line_of_a_truncated_answer_may_lack_digits():
    review = reviewed(f"SET {TP}=1\nSET data.train_batch_size=128", truncated="It broke.")
    assert changes(review) == [{TP: "1"}]
    assert "truncated" in review.dropped[0].why
