"""Tests how LLaMA-Factory's commands are read, edited, checked and fixed."""

import json
import shlex
import sys
from pathlib import Path

import pytest
from support.checking import write_files

from trainmedic.launcher.actions.clone import cloned
from trainmedic.launcher.checks.runner import RuleRunner
from trainmedic.launcher.frameworks import framework_of
from trainmedic.launcher.frameworks.fixes import applied
from trainmedic.launcher.frameworks.resolver import resolve
from trainmedic.launcher.outputs.checkpoints import resume_source
from trainmedic.launcher.settings import Settings

DATASETS = {
    "sums": {"file_name": "arithmetic.json"},
    "pairs": {"hf_hub_url": "org/pairs", "ranking": True},
    "lost": {"file_name": "lost.json"},
}
# Our own miniature of a checkout.
FILES = {
    "src/train.py": "from llamafactory.train.tuner import run_exp\nrun_exp()",
    "src/llamafactory/__init__.py": "raise SystemExit('imported')",
    "src/llamafactory/extras/env.py": 'VERSION = "0.9.2"',
    "src/llamafactory/extras/constants.py": """
        register_model_group(models={"T": {DEFAULT: "org/Tiny-Chat"}}, template="chatml")
        """,
    "src/llamafactory/data/template.py": """
        register_template(name="chatml")
        register_template(name="qwen")
        register_template(name="qwen2_vl", mm_plugin=plugin)
        """,
    "src/llamafactory/hparams/parser.py": """
        @dataclass
        class Options:
            model_name_or_path: str | None = None
            template: str | None = None
            do_train: bool = False
            do_eval: bool = True
            cutoff_len: int = 2048
        _TRAIN_ARGS = [Options]
        """,
    "data/dataset_info.json": json.dumps(DATASETS),
    "data/arithmetic.json": "[]",
    "sft.yaml": """
        model_name_or_path: org/tiny
        do_train: true
        dataset: sums
        learning_rate: 1e-4
        output_dir: out
        """,
}


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkout")
    write_files(folder, FILES)
    return lambda text: Settings(tuple(shlex.split(text)), str(folder), sys.executable)


def problems(settings):
    runner = RuleRunner("files")
    found = runner.findings(runner.config(settings))
    return [item for item in found if item.severity != "info" and item.id != "unchecked-options"]


@pytest.mark.parametrize(
    "start",
    [
        "llamafactory-cli train",
        "/env/bin/lmf train",
        "python -m llamafactory.cli train",
        "python src/train.py",
        "torchrun --nproc_per_node 2 src/train.py",
        "deepspeed --num_gpus 2 src/train.py",
        "accelerate launch --config_file fsdp.yaml src/train.py",
    ],
)
def test_every_way_of_starting_it_reads_a_file_overrides_and_flags(settings, start):
    config = resolve(settings(f"{start} sft.yaml cutoff_len=64 packing=on dataset=[a,b]"), "files")
    names = ("learning_rate", "cutoff_len", "packing", "dataset")
    assert (config.spec.package, config.problems) == ("llamafactory", [])
    assert list(map(config.get, names)) == [1e-4, 64, True, ["a", "b"]]
    assert resolve(settings(f"{start} --cutoff_len 64"), "files").get("cutoff_len") == 64


def test_its_other_subcommands_are_not_training(settings):
    assert framework_of(settings("llamafactory-cli export merge.yaml")).id == "command"


def test_naming_a_file_in_the_form_respells_the_options_both_ways(settings):
    flags = settings("lmf train --eval_strategy no --do_train true --run_name 'a: b'")
    with_file = framework_of(flags).edited(flags, {"config": "sf"})
    with_file = framework_of(flags).edited(with_file, {"config": "sft.yaml"})
    overrides = ("eval_strategy='no'", "do_train=true", "run_name='a: b'")
    assert with_file.command == ("lmf", "train", "sft.yaml", *overrides)
    assert framework_of(flags).edited(with_file, {"config": None}) == flags


@pytest.mark.parametrize(
    ("given", "check_id", "fixed"),
    [
        ("sft.yaml dataset=summs,sums", "unlisted-dataset", "sft.yaml dataset=sums,sums"),
        ("sft.yaml dataset=data/arithmetic.json", "unlisted-dataset", "sft.yaml dataset=sums"),
        ("sft.yaml dataset_dir=corpus", "dataset-list", "sft.yaml dataset_dir=data"),
        ("sft.yaml dataset=pairs", "dataset-stage", "sft.yaml dataset=pairs stage=dpo"),
        ("sft.yaml stage=sfft", "bad-choice", "sft.yaml stage=sft"),
        ("sft.yaml do_train=false", "no-training", "sft.yaml do_train=true"),
        ("sft.yaml do_eval=true", "no-eval-data", "sft.yaml do_eval=true val_size=0.1"),
        ("sft.yaml streaming=true", "conflicting-options", "sft.yaml streaming=false"),
        ("sft.yaml use_galore=true", "conflicting-options", "sft.yaml use_galore=false"),
        (
            "sft.yaml val_size=0.1 eval_dataset=sums",
            "conflicting-options",
            "sft.yaml eval_dataset=sums",
        ),
        ("sft.yaml --lora-rank 4", "file-usage", "sft.yaml lora_rank=4"),
        ("--config sft.yaml --lora_rank 4", "file-usage", "sft.yaml lora_rank=4"),
    ],
)
def test_a_mistake_is_found_and_its_first_fix_leaves_none(settings, given, check_id, fixed):
    wrong = settings(f"lmf train {given}")
    (found,) = problems(wrong)
    after = applied(wrong, found.fixes[0])
    assert (found.id, after, problems(after)) == (check_id, settings(f"lmf train {fixed}"), [])


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("sft.yaml dataset=lost", ["missing-file"]),
        ("sft.yaml dataset=org/rows dataset_dir=ONLINE", []),
        ("sft.yaml lora_rank 4", ["stray-argument"] * 2),
        (
            "sft.yaml stage=rm dataset=pairs finetuning_type=full resume_from_checkpoint=data",
            ["resume-ignored"],
        ),
        ("sft.conf", ["file-usage"]),
        ("--do_train", ["no-model", "no-dataset"]),
    ],
)
def test_what_only_the_user_can_correct_is_reported(settings, given, expected):
    assert [item.id for item in problems(settings(f"lmf train {given}"))] == expected


@pytest.mark.parametrize(
    ("model", "given", "meant"),
    [
        ("org/a", "qwen2.5", "qwen"),
        ("org/a", "Qwen2_VL", "qwen2_vl"),
        ("/m/tiny-chat", "x", "chatml"),
    ],
)
def test_a_checkout_gives_its_options_and_templates(settings, model, given, meant):
    flags = f"--model_name_or_path {model} --template {given} --max_seq_length 9"
    found = problems(settings(f"python src/train.py {flags}"))
    changes = {item.id: item.fixes[0].changes for item in found}
    assert changes["unknown-template"] == {"template": meant}
    assert changes["unknown-option"] == {"max_seq_length": None, "cutoff_len": "9"}


def test_an_old_version_takes_nothing_beside_its_file(settings):
    found = problems(settings("python src/train.py sft.yaml cutoff_len=9"))
    assert "file-usage" in [item.id for item in found]


def test_it_resumes_by_itself_unless_it_overwrites_or_is_a_clone(settings):
    original = settings("lmf train sft.yaml")
    newest = Path(original.folder, "out/checkpoint-10")
    write_files(newest.parent, {"checkpoint-9/x": "", "checkpoint-10/x": ""})
    overwriting = settings("lmf train sft.yaml overwrite_output_dir=true")
    assert resume_source(resolve(original)).path == newest
    assert resume_source(resolve(overwriting)) is None
    assert cloned(original, "-2").command[3:] == ("output_dir=out-2",)
