"""Real TRL and a real HfArgumentParser script launch, fail, are fixed and resume."""

import pytest
from support.trainer_runs import SHORT_RUN, Project, write_model, write_rows

COMMON = f"model_name_or_path: model\ndataset_name: data\noutput_dir: out\n{SHORT_RUN}"
SCRIPT = """\
from dataclasses import dataclass
from transformers import AutoModelForCausalLM, HfArgumentParser, Trainer, TrainingArguments

@dataclass
class Own:
    model_name_or_path: str = "model"
    row_length: int = 8

own, arguments = HfArgumentParser((Own, TrainingArguments)).parse_args_into_dataclasses()
rows = [dict.fromkeys(("input_ids", "labels"), list(range(own.row_length)))] * 8
model = AutoModelForCausalLM.from_pretrained(own.model_name_or_path)
trainer = Trainer(model=model, args=arguments, train_dataset=rows)
trainer.train(resume_from_checkpoint=arguments.resume_from_checkpoint)
trainer.save_model()
"""


@pytest.fixture(scope="module")
def template(framework_python, tmp_path_factory):
    return write_model(framework_python("trl"), tmp_path_factory.mktemp("template"))


@pytest.fixture
def project(framework_python, template, offline, tmp_path):
    return Project(framework_python("trl"), template, tmp_path, offline)


def test_sft_with_a_renamed_key_gets_a_copy_of_its_file(project, tmp_path):
    write_rows(tmp_path / "data/train.jsonl", {"text": "one and one"})
    text = f"{COMMON}max_seq_length: 32  # short rows\n"
    (tmp_path / "sft.yaml").write_text(text)
    command = "trl sft --config sft.yaml"
    assert project.errors(command) == ["unknown-option"]
    fixed = project.fail_and_fix(command)
    last_line = (tmp_path / fixed["command"][3]).read_text().splitlines()[-1]
    assert last_line.split() == ["max_length:", "32", "#", "short", "rows"]
    assert (tmp_path / "sft.yaml").read_text() == text
    project.resume(fixed)


def test_dpo_stops_evaluating_without_a_test_split(project, tmp_path):
    write_rows(tmp_path / "data/train.jsonl", {"prompt": "1+1=", "chosen": "2", "rejected": "3"})
    (tmp_path / "dpo.yaml").write_text(COMMON)
    command = "trl dpo --config dpo.yaml --eval_strategy steps"
    assert project.errors(command) == ["no-eval-data"]
    project.resume(project.fail_and_fix(command))


def test_grpo_gets_complete_groups(project, tmp_path):
    write_rows(tmp_path / "data/train.jsonl", {"prompt": "1+1="})
    (tmp_path / "mine.py").write_text(
        "def short(completions, **_): return [0.0] * len(completions)"
    )
    (tmp_path / "grpo.yaml").write_text(f"{COMMON}max_completion_length: 4\nnum_generations: 4")
    command = "trl grpo --config grpo.yaml --reward_funcs mine.short"
    assert project.errors(command) == ["generation-groups"]
    project.resume(project.fail_and_fix(command))


def test_its_script_under_torchrun_gets_a_misspelt_choice_corrected(project, tmp_path):
    write_rows(tmp_path / "data/train.jsonl", {"text": "one and one"})
    (tmp_path / "sft.yaml").write_text(COMMON)
    script = "-m trl.scripts.sft --config sft.yaml --lr_scheduler_type cosin"
    assert project.errors(f"python {script}") == ["bad-choice"]
    fixed = project.fail_and_fix(f"torchrun --standalone --nproc_per_node 1 {script}")
    assert fixed["command"][-1] == "cosine"
    project.resume(fixed)


def test_a_script_with_its_own_dataclass_is_fixed_resumed_and_cloned(project, tmp_path):
    (tmp_path / "train.py").write_text(SCRIPT)
    flags = " ".join(f"--{line.replace(':', '')}" for line in SHORT_RUN.splitlines())
    command = f"python train.py {flags} --output_dir out --row_lenght 4"
    assert project.errors(command) == ["unknown-option"]
    fixed = project.fail_and_fix(command)
    assert fixed["command"][-2:] == ["--row_length", "4"]
    project.resume(fixed)
    project.copy(project.call("show", "last"), "model.safetensors")
