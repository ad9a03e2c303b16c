"""Tests how rewards are held against each framework's call of them."""

import shlex
import sys

import pytest
from support import reward_callers
from support.checking import check, verl, write_files, write_verl

from trainmedic.launcher.settings import Settings

REWARDS = """
    def usual(data_source, solution_str, ground_truth, extra_info=None): ...
    def three(data_source, solution_str, ground_truth): ...
    def scaled(scale, **kwargs): ...
    def one(inputs): ...
    @print
    def wrapped(): ...
    def replaced(): ...
    replaced = usual
    def answered(completions, answer, **kwargs): ...
    def solved(completions, solution, **kwargs): ...
    def strict(prompts, completions, completion_ids, answer): ...
    def in_environments(environments, **kwargs): ...
    """
PLUGIN = """
    from swift.rewards.orm import orms
    class Answered:
        def __call__(self, completions, answer, is_truncated, **kwargs): ...
    class Strict:
        def __call__(self, completions): ...
    class Misspelt:
        def __call__(self, completions, **kwargs): return scroes
    orms['answered'] = Answered
    orms['strict'] = Strict
    orms['misspelt'] = Misspelt
    """
ROWS = '{"prompt": "p", "answer": "a"}\n' * 64


@pytest.fixture(scope="module")
def projects(tmp_path_factory):
    folders = {}
    for name in ("VERL", "EASYR1", "TRL", "SWIFT"):
        folder = folders[name] = tmp_path_factory.mktemp(name)
        write_files(folder, {"rewards.py": REWARDS, "plugin.py": PLUGIN, "set/train.jsonl": ROWS})
        write_files(folder, getattr(reward_callers, name))
    write_verl(folders["VERL"])
    return folders


def errors(settings):
    findings = (item for item in check(settings) if item.kind == "user-code")
    return [item.id for item in findings if item.severity == "error"]


def started(folder, text):
    return Settings(tuple(shlex.split(text)), str(folder), sys.executable)


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ("name=usual", []),
        ("name=three", ["reward-signature"]),
        ("name=scaled", ["reward-signature"]),
        ("name=scaled +reward.custom_reward_function.reward_kwargs.scale=2", []),
        ("name=usual +reward.custom_reward_function.reward_kwargs={a:2}", ["reward-signature"]),
        ("name=wrapped", []),
        ("name=replaced", []),
    ],
)
def test_verl(projects, more, expected):
    own = "reward.custom_reward_function"
    words = f"+reward.reward_manager.name=naive {own}.path=rewards.py {own}.{more}"
    assert errors(verl(projects["VERL"], words)) == expected


def test_verls_manager_needs_its_columns(projects):
    def titles(more=""):
        words = f"+reward.reward_manager.name=naive data.train_files=set/train.jsonl {more}"
        return [item.title for item in check(verl(projects["VERL"], words)) if item.kind == "data"]

    assert titles() == ["train.jsonl has no column reward_model"]
    assert titles("+reward.reward_model.enable=true") == []


@pytest.mark.parametrize(("name", "expected"), [("one", []), ("three", ["reward-signature"])])
def test_easyr1(projects, name, expected):
    text = f"python3 -m verl.trainer.main worker.reward.reward_function=rewards.py:{name}"
    assert errors(started(projects["EASYR1"], text)) == expected


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ("rewards.answered", []),
        ("rewards.in_environments", []),
        ("rewards.solved", ["reward-signature"]),
        ("rewards.solved --dataset_name org/on-the-hub", []),
        ("rewards.strict", ["reward-signature"]),
        ("accuracy_reward", ["reward-signature"]),
    ],
)
def test_trl(projects, more, expected):
    text = f"python3 -m trl.scripts.grpo --dataset_name set --reward_funcs {more}"
    findings = check(started(projects["TRL"], text))
    assert [item.id for item in findings if "reward" in item.id] == expected


def test_a_reward_module_that_does_not_exist_is_an_error(projects):
    text = "python3 -m trl.scripts.grpo --dataset_name set --reward_funcs rewadrs.answered"
    (error,) = (item for item in check(started(projects["TRL"], text)) if "reward" in item.id)
    assert (error.id, error.severity, error.options) == (
        "reward-import",
        "error",
        ("reward_funcs",),
    )


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("answered format", []),
        ("fromat", ["missing-reward"]),
        ("strict", ["reward-signature"]),
        ("accuracy", ["reward-signature"]),
        ("misspelt", ["reward-undefined-name"]),
    ],
)
def test_swift(projects, name, expected):
    folder = projects["SWIFT"]
    write_files(folder, {"bin/swift": f"#!{sys.executable}"})
    (folder / "bin/swift").chmod(0o755)
    text = "bin/swift rlhf --rlhf_type grpo --dataset set/train.jsonl --external_plugins plugin.py"
    assert errors(started(folder, f"{text} --reward_funcs {name}")) == expected
