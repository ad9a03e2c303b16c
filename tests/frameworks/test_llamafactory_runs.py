"""Real LLaMA-Factory launches, fails, is fixed and resumes."""

import json
import subprocess
from pathlib import Path

import pytest
from support.trainer_runs import SHORT_RUN, Project, write_model, write_rows

from trainmedic.launcher.frameworks import frameworks
from trainmedic.launcher.frameworks.resolver import resolve
from trainmedic.launcher.settings import with_interpreter

CONFIG = f"""\
model_name_or_path: model
stage: sft
do_train: true
dataset: sums
template: default
output_dir: out
weight_decay: 1e-2
{SHORT_RUN}"""
SCRIPT = "from llamafactory.train.tuner import run_exp\nrun_exp()\n"
LIST_OPTIONS = """\
import dataclasses, json
from llamafactory.data.template import TEMPLATES
from llamafactory.hparams.parser import _TRAIN_ARGS
names = [item.name for kind in _TRAIN_ARGS for item in dataclasses.fields(kind) if item.init]
print(json.dumps([names, list(TEMPLATES)]))
"""


@pytest.fixture(scope="module")
def template(framework_python, tmp_path_factory):
    folder = write_model(framework_python("llamafactory"), tmp_path_factory.mktemp("template"))
    write_rows(folder / "data/sums.jsonl", {"instruction": "1+1", "input": "", "output": "2"})
    (folder / "data/dataset_info.json").write_text('{"sums": {"file_name": "sums.jsonl"}}')
    (folder / "sft.yaml").write_text(CONFIG)
    (folder / "train.py").write_text(SCRIPT)
    # It imports torchaudio, whose published builds need CUDA, and uses that only for sound.
    (folder / "stand_ins").mkdir()
    (folder / "stand_ins/torchaudio.py").touch()
    return folder


@pytest.fixture
def project(framework_python, template, offline, tmp_path):
    env = offline | {"PYTHONPATH": str(template / "stand_ins")}
    return Project(framework_python("llamafactory"), template, tmp_path, env)


def test_the_options_and_templates_read_from_its_source_are_its_own(framework_python, project):
    python, adapter = framework_python("llamafactory"), frameworks()["llamafactory"]
    printed = subprocess.check_output([python, "-c", LIST_OPTIONS], env=project.env)
    names, templates = json.loads(printed.splitlines()[-1])
    config = resolve(with_interpreter(adapter.new_settings(), str(python)))
    fields = config.schema.fields
    assert {name for name in fields if fields[name].place == "option"} == set(names)
    assert list(fields["template"].choices) == templates
    assert set(config.spec.roles.values()) <= fields.keys()
    assert {item.name for item in adapter.spec.fields} <= fields.keys()
    assert set(filter(None, config.spec.renamed.values())) <= fields.keys()


def test_a_file_with_overrides_is_fixed_resumed_and_swept(project):
    assert project.errors("llamafactory-cli train sft.yaml") == []
    command = "llamafactory-cli train sft.yaml dataset=data/sums.jsonl"
    assert project.errors(command) == ["unlisted-dataset"]
    fixed = project.fail_and_fix(command)
    assert fixed["command"][-1] == "dataset=sums"
    project.resume(fixed)
    members = project.copy(fixed, "adapter_model.safetensors", "--sweep", "lora_rank=2,4")
    saved = [Path(item["output"], "adapter_config.json").read_text() for item in members]
    assert [json.loads(text)["r"] for text in saved] == [2, 4]


def test_a_flag_after_the_file_becomes_an_override(project):
    command = "lmf train sft.yaml --eval_strategy no --overwrite_output_dir"
    assert project.errors(command) == ["file-usage"] * 2
    fixed = project.fail_and_fix(command)
    assert fixed["command"][3:] == ["eval_strategy='no'", "overwrite_output_dir=true"]
    project.resume(fixed)


def test_its_script_under_torchrun_gets_the_template_corrected(project):
    flags = " ".join(f"--{line.replace(':', '')}" for line in CONFIG.splitlines())
    command = f"torchrun --standalone --nproc_per_node 1 train.py {flags} --template qwen2.5"
    assert project.errors(command) == ["unknown-template"]
    assert project.fail_and_fix(command)["command"][-1] == "qwen"
