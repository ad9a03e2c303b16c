"""Prints configs with the functions that the frameworks use, and recovers commands from them."""

import json
from argparse import Namespace
from pprint import pformat

import pytest
from support.recovering import (
    OTHER_OPTIONS,
    OUT_OF_MEMORY,
    changes_of,
    command_of,
    crash,
    report_of,
)

MICRO_BATCH = "actor_rollout_ref.actor.ppo_micro_batch_size_per_gpu"
OFFLOAD = "actor_rollout_ref.actor.fsdp_config.optimizer_offload"
OUT_OF_RAM = (
    "ray.exceptions.OutOfMemoryError: Task was killed due to the node running low on memory.\n"
)


def from_worker(text, worker="TaskRunner"):
    return "".join(f"\x1b[36m({worker} pid=7)\x1b[0m {row}\n" for row in text.split("\n"))


def verl_dump(*, offloads=False):
    actor = {
        "clip_ratio_c": float("inf"),
        "fsdp_config": {"optimizer_offload": offloads, "param_offload": False},
        "optim": {"lr": 1.2345678e-05},
        "ppo_micro_batch_size_per_gpu": 8,
    }
    config = {
        "actor_rollout_ref": {"actor": actor, "model": {"path": "/models/a,b"}},
        "data": {"max_prompt_length": 512, "train_files": [f"/{'long/' * 9}{n}" for n in "ab"]},
        "trainer": {"n_gpus_per_node": 2, "nnodes": 1},
    }
    return from_worker(pformat(config))


def trainer_dump(name, **values):
    """TrainingArguments prints its fields sorted, one on each line, with `str`."""
    fields = {"lr_scheduler_type": "SchedulerType.LINEAR", "per_device_train_batch_size": 8}
    fields |= {f"other_{number}": None for number in range(20)} | values
    rows = "".join(f"{key}={value},\n" for key, value in sorted(fields.items()))
    return f"{name}(\n{rows})\n"


def test_verls_dump_gives_what_differs_from_the_defaults():
    command = command_of(verl_dump())
    files = ",".join(f"/{'long/' * 9}{name}" for name in "ab")
    assert command[:3] == ["python3", "-m", "verl.trainer.main_ppo"]
    assert command[-1] == OTHER_OPTIONS
    assert set(command[3:-1]) == {
        "actor_rollout_ref.model.path='/models/a,b'",
        "actor_rollout_ref.actor.optim.lr=1.2345678e-05",
        f"{MICRO_BATCH}=8",
        f"data.train_files=[{files}]",
        "trainer.n_gpus_per_node=2",
    }


@pytest.mark.parametrize("worker", ["WorkerDict", "TaskRunner"])
def test_a_warning_may_come_between_the_rows(worker):
    first, rest = verl_dump().split("\n", 1)
    warning = from_worker("a.py:9: UserWarning: Old.\n  warnings.warn('Old.')", worker)
    log = f"{first}\n{warning}{rest}"
    assert command_of(log) == command_of(verl_dump())


def test_a_truncated_dump_gives_only_its_complete_values():
    dump = verl_dump()
    command = command_of(dump[: dump.index("long/b")])
    assert f"{MICRO_BATCH}=8" in command
    assert [word for word in command if word.startswith(("data.", "trainer."))] == []


@pytest.mark.parametrize("offloads", [True, False])
def test_the_dump_tells_what_the_command_leaves_to_a_config_file(offloads):
    overrides = [f"{MICRO_BATCH}=8"]
    failure = f"Error executing job with overrides: {overrides}\n{OUT_OF_RAM}"
    log = verl_dump(offloads=offloads) + failure
    assert command_of(log)[3:] == overrides
    assert any(OFFLOAD in changes for changes in changes_of(log)) == offloads


def test_easyr1s_dump_is_json():
    actor = {"micro_batch_size_per_device_for_update": 4, "padding_free": True, "unknown": [1]}
    config = {"data": {"image_dir": None}, "worker": {"actor": actor}}
    log = from_worker(json.dumps(config, indent=2), "Runner") + OUT_OF_MEMORY
    name = "worker.actor.micro_batch_size_per_device_for_update"
    assert command_of(log)[:3] == ["python3", "-m", "verl.trainer.main"]
    assert set(command_of(log)[3:]) == {
        f"{name}=4",
        "worker.actor.padding_free=true",
        OTHER_OPTIONS,
    }
    assert changes_of(log)[0] == {name: "2"}


def test_a_trainers_dump_is_joined_with_its_scripts_other_arguments():
    model = "ModelArguments(model_name_or_path='a/b', torch_dtype=torch.bfloat16)\n"
    dump = trainer_dump(
        "SFTConfig", eval_strategy="IntervalStrategy.EPOCH", output_dir="a b", seed=42
    )
    assert command_of(model + dump + crash()) == [
        *("python3", "/src/train.py", "--model_name_or_path", "a/b"),
        *("--output_dir", "a b", "--eval_strategy", "epoch", OTHER_OPTIONS),
    ]


def test_swifts_dump_names_its_subcommand():
    dump = trainer_dump("RLHFArguments", model_type="llama", dataset=["a", "b"], rlhf_type="grpo")
    command = " ".join(command_of(f"[INFO:swift] args: {dump}"))
    assert command.startswith("swift rlhf ")
    assert " --dataset a b " in command
    assert " --rlhf_type grpo " in command


def test_of_appended_runs_the_failed_ones_dump_counts():
    first, second, third = (trainer_dump("TrainingArguments", seed=seed) for seed in (1, 2, 3))
    log = f"{first}{{'loss': 0.5}}\n{second}{crash()}{third}"
    assert command_of(log)[2:] == ["--seed", "2", OTHER_OPTIONS]


def test_a_namespace_gives_a_scripts_flags():
    values = Namespace(batch_size=64, betas=(0.9, 0.99), amp=True, debug=False, local_rank=0, f=len)
    log = f"Arguments: {values}\n{crash()}"
    flags = ["--batch_size", "64", "--betas", "0.9", "0.99", "--amp"]
    assert command_of(log) == ["python3", "/src/train.py", *flags, OTHER_OPTIONS]
    assert changes_of(log)[0] == {"batch_size": "32"}


def test_a_fix_says_that_the_command_is_incomplete():
    fix = report_of(verl_dump() + OUT_OF_MEMORY).findings[0].fixes[0]
    assert OTHER_OPTIONS in fix.command
    assert "unknown-value" in [item.id for item in fix.remaining]


@pytest.mark.parametrize(
    "text",
    [
        str(Namespace(host=None, port=8000)),
        "args = TrainingArguments(\nper_device_train_batch_size=4,\nlr_scheduler_type=x,\n)",
        "{'actor_rollout_ref': {'actor': {'a': __import__('os').getpid(),\n }}}",
        "{'actor_rollout_ref': {'actor': " + "[" * 5000 + ",",
        "{'actor_rollout_ref': ]]]}}},",
    ],
)
def test_what_is_no_trainings_dump_gives_no_command(text):
    assert command_of(f"{text}\n{OUT_OF_MEMORY}") is None
