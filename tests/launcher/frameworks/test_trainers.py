"""Tests how the commands of Trainer scripts and of TRL are read, checked and fixed."""

import shlex
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from support.checking import write_files

from trainmedic.launcher.actions.clone import cloned
from trainmedic.launcher.checks.runner import RuleRunner
from trainmedic.launcher.frameworks import framework_of
from trainmedic.launcher.frameworks.fixes import applied
from trainmedic.launcher.frameworks.resolver import resolve
from trainmedic.launcher.frameworks.trl.splits import local_splits
from trainmedic.launcher.settings import Settings
from trainmedic.triage.core.roles import Role

# Our own miniatures of the two libraries. tests/frameworks has the real ones.
FILES = {
    "transformers/__init__.py": "from .arguments import TrainingArguments\nraise SystemExit",
    "transformers/arguments.py": """
        class Interval(str, Enum):
            NO = "no"
            STEPS = "steps"
            EPOCH = "epoch"
        @dataclass
        class TrainingArguments:
            output_dir: str | None = None
            learning_rate: float = field(default=5e-5, metadata={"help": "The rate."})
            warmup_steps: float = 0
            per_device_train_batch_size: int = 8
            gradient_accumulation_steps: int = 1
            eval_strategy: Interval | str = "no"
            save_strategy: Interval | str = "steps"
            eval_steps: float | None = None
            save_steps: float = 500
            load_best_model_at_end: bool = False
            remove_unused_columns: bool = True
            fp16: bool = False
            bf16: bool = False
            use_cpu: bool = True
            lr_scheduler_kwargs: dict | str | None = None
            label_names: list[str] | None = None
            deepspeed: dict | str | None = None
            run_name: str | None = None
        """,
    "train.py": """
        from transformers import HfArgumentParser, Trainer, TrainingArguments
        @dataclass
        class Own:
            row_length: int = field(default=8, metadata={"aliases": ["-rows"]})
        own, arguments = HfArgumentParser((Own, TrainingArguments)).parse_args_into_dataclasses()
        Trainer(model=model, args=arguments, train_dataset=rows, eval_dataset=rows).train()
        """,
    "from_json.py": """
        from transformers import HfArgumentParser, TrainingArguments
        HfArgumentParser(TrainingArguments).parse_json_file(sys.argv[1])
        """,
    "arguments.json": '{"output_dir": "out", "warmup_ratio": 0.1}',
    "peft/__init__.py": "",
    "trl/__init__.py": "raise SystemExit",
    "trl/scripts/grpo.py": """
        from transformers import TrainingArguments
        reward_funcs_registry = {"accuracy_reward": None}
        @dataclass
        class Options(TrainingArguments):
            model_name_or_path: str | None = None
            dataset_name: str | None = None
            dataset_train_split: str = "train"
            dataset_test_split: str = "test"
            reward_funcs: list[str] | None = None
            lora_target_modules: list[str] | None = None
            num_generations: int = 8
            steps_per_generation: int | None = None
            max_length: int = 1024
            use_peft: bool = False
            use_rslora: bool = False
            dtype: Literal["bfloat16", "float16", "float32"] = "float32"
        TrlParser(Options).parse_args_and_config()
        """,
    "rows/train.jsonl": "{}",
    "rows/validation.jsonl": "{}",
    "mine.py": "def short(completions): ...",
    "grpo.yaml": """
        model_name_or_path: org/tiny
        dataset_name: rows
        reward_funcs: [mine.short]
        output_dir: out
        """,
}
FILES["no_eval.py"] = FILES["train.py"].replace(", eval_dataset=rows", "")
SCRIPT = "python train.py"
GRPO = "python -m trl.scripts.grpo"
WITH_FILE = f"{GRPO} --config grpo.yaml"


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    write_files(folder, FILES)
    return lambda text: Settings(tuple(shlex.split(text)), str(folder), sys.executable)


def problems(settings):
    runner = RuleRunner("files")
    return [item for item in runner.findings(runner.config(settings)) if item.severity != "info"]


@pytest.mark.parametrize(
    ("command", "framework"),
    [
        ("trl dpo", "trl"),
        ("accelerate launch -m trl.scripts.sft", "trl"),
        ("trl vllm-serve", "command"),
        ("deepspeed train.py", "transformers"),
        ("python mine.py", "script"),
    ],
)
def test_a_command_finds_its_adapter(settings, command, framework):
    assert framework_of(settings(command)).id == framework


def test_a_scripts_options_come_from_its_source_and_the_librarys(settings):
    schema = resolve(settings(SCRIPT)).schema
    assert (schema.is_complete, schema.defaults["row_length"]) == (True, 8)
    assert schema.fields["eval_strategy"].choices == ("no", "steps", "epoch")
    assert "seed" not in schema.fields


@pytest.mark.parametrize(
    ("flags", "name", "value"),
    [
        ("--learning-rate=1e-3", "learning_rate", 1e-3),
        ("--fp16", "fp16", True),
        ("--fp16 No", "fp16", False),
        ("--no_remove_unused_columns", "remove_unused_columns", False),
        ("--label_names a b=c", "label_names", ["a", "b=c"]),
        ("--run_name lr=3", "run_name", "lr=3"),
        ("-rows 3", "row_length", 3),
    ],
)
def test_flags_are_read_as_the_parser_reads_them(settings, flags, name, value):
    config = resolve(settings(f"{SCRIPT} {flags}"))
    assert (config.get(name), config.problems) == (value, [])


@pytest.mark.parametrize(
    ("start", "given", "check_id", "fixed"),
    [
        (SCRIPT, "--row_lenght 4", "unknown-option", "--row_length 4"),
        (SCRIPT, "--evaluation_strategy epoch", "unknown-option", "--eval_strategy epoch"),
        (SCRIPT, "--overwrite_output_dir", "unknown-option", ""),
        (SCRIPT, "--eval_strategy epochs", "bad-choice", "--eval_strategy epoch"),
        (SCRIPT, "--row_length 4.0", "bad-number", "--row_length 4"),
        (SCRIPT, "--fp16 --bf16", "conflicting-options", "--fp16 false --bf16"),
        (SCRIPT, "-learning_rate 1 --fp16", "stray-argument", "--fp16 --learning_rate 1"),
        (SCRIPT, "--fp16 1 learning_rate=1", "stray-argument", "--fp16 1 --learning_rate 1"),
        (
            SCRIPT,
            "--lr_scheduler_kwargs {a:1}",
            "bad-json",
            """--lr_scheduler_kwargs '{"a": 1}'""",
        ),
        (
            f"{SCRIPT} --load_best_model_at_end --eval_strategy epoch",
            "",
            "best-model",
            "--save_strategy epoch",
        ),
        (GRPO, "grpo.yaml", "file-usage", "--config grpo.yaml"),
        (GRPO, "--config=grpo.yaml", "file-usage", "--config grpo.yaml"),
        (GRPO, "--config grpo.yml", "config-file", "--config grpo.yaml"),
        (WITH_FILE, "--use_lora true", "unknown-option", "--use_peft true"),
        (WITH_FILE, "--dtype fp16", "bad-choice", "--dtype float16"),
        (WITH_FILE, "--reward_funcs mine.shrt", "missing-reward", "--reward_funcs mine.short"),
        (WITH_FILE, "--reward_funcs short", "missing-reward", "--reward_funcs mine.short"),
        (WITH_FILE, "--reward_funcs mine.py:short", "missing-reward", "--reward_funcs mine.short"),
        (WITH_FILE, "--reward_funcs accuracy", "missing-reward", "--reward_funcs accuracy_reward"),
        (WITH_FILE, "--lora_target_modules [q,v]", "bad-list", "--lora_target_modules q v"),
        (
            f"{WITH_FILE} --eval_strategy epoch",
            "",
            "no-eval-data",
            "--dataset_test_split validation",
        ),
        (
            f"{WITH_FILE} --per_device_train_batch_size 4",
            "",
            "generation-groups",
            "--gradient_accumulation_steps 2",
        ),
    ],
)
def test_a_mistake_is_found_and_its_first_fix_leaves_none(settings, start, given, check_id, fixed):
    wrong = settings(f"{start} {given}")
    (found,) = problems(wrong)
    after = applied(wrong, found.fixes[0])
    assert (found.id, after, problems(after)) == (check_id, settings(f"{start} {fixed}"), [])


def test_a_value_that_only_changes_its_type_is_checked_again(settings):
    runner = RuleRunner("options")
    configs = [runner.config(settings(f"{SCRIPT} --row_length {text}")) for text in ("2.0", "2")]
    assert [len(runner.findings(config)) for config in configs] == [1, 0]


def test_without_evaluation_data_the_best_model_is_given_up(settings):
    wrong = settings("python no_eval.py --load_best_model_at_end --eval_strategy epoch")
    best = next(item for item in problems(wrong) if item.id == "best-model")
    assert problems(applied(wrong, best.fixes[0])) == []


@pytest.mark.parametrize(
    ("row", "changes"),
    [
        ('{"id": 1, "content": "c"}', [{"dataset_text_field": "content"}]),
        ('{"question": "q", "answer": "a"}', [{}]),
        ('{"messages": []}', []),
    ],
)
def test_sft_is_offered_a_text_column_only_where_one_holds_the_text(tmp_path, row, changes):
    write_files(tmp_path, {"rows/train.jsonl": row})
    found = problems(
        Settings(("trl", "sft", "--dataset_name", "rows"), str(tmp_path), sys.executable)
    )
    assert [item.fixes[0].changes for item in found if item.id == "missing-column"] == changes


def test_a_near_miss_is_never_one_of_the_launchers_fields(settings):
    (found,) = problems(settings(f"{SCRIPT} --scripts 2"))
    assert [fix.changes for fix in found.fixes] == [{"scripts": None}]


def test_without_a_gpu_a_setting_comes_before_a_package(settings):
    wrong = replace(settings(f"{SCRIPT} --deepspeed arguments.json"), gpus=())
    (found,) = problems(wrong)
    assert [fix.changes or fix.packages for fix in found.fixes] == [
        {"deepspeed": None},
        ("deepspeed",),
    ]


def test_the_groups_are_held_against_the_batch_of_all_processes(settings):
    words = "-m trl.scripts.grpo --config grpo.yaml --per_device_train_batch_size 4"
    assert problems(settings(f"torchrun --nproc_per_node 2 {words}")) == []


def test_an_option_that_this_version_lacks_plays_no_role(settings):
    roles = resolve(settings(WITH_FILE)).roles
    assert (roles[Role.MAX_LENGTH], roles.get(Role.MAX_MODEL_LEN)) == ("max_length", None)


def test_a_script_that_reads_only_its_file_is_fixed_and_cloned_in_copies(settings):
    wrong = settings("python from_json.py arguments.json")
    clone = cloned(applied(wrong, problems(wrong)[0].fixes[0]), "-2")
    assert (len(clone.command), problems(clone)) == (3, [])
    assert resolve(clone).file_values == {"output_dir": "out-2", "warmup_steps": 0.1}
    assert Path(wrong.folder, "arguments.json").read_text() == FILES["arguments.json"]


@pytest.mark.parametrize(
    ("names", "splits"),
    [
        (["rows.jsonl"], ["train"]),
        (["my-train.csv", "dev/a.csv"], ["train", "validation"]),
        (["data/extra-00000-of-00001.parquet"], ["extra"]),
        (["dataset_dict.json", "train/a.arrow"], None),
    ],
)
def test_a_folders_splits_follow_from_its_files_names(tmp_path, names, splits):
    write_files(tmp_path, dict.fromkeys(names, ""))
    assert local_splits(tmp_path) == splits
