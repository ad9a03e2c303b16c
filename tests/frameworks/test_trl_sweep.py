import subprocess
from pathlib import Path

from support.checkpoint_samples import HERE
from support.command_line import trainmedic

CONFIG = """\
model_name_or_path: model
dataset_name: data
output_dir: out/sft  # only this file names it
use_cpu: true
bf16: false
max_steps: 2
learning_rate: 1.0e-3
report_to: none
"""


def test_a_sweep_of_real_trl_leaves_the_original_model_alone(framework_python, offline, tmp_path):
    python = framework_python("trl")
    subprocess.run([python, HERE / "write_tiny_model.py"], cwd=tmp_path, check=True)
    (tmp_path / "data").mkdir()
    (tmp_path / "sft.jsonl").rename(tmp_path / "data/train.jsonl")
    (tmp_path / "sft.yaml").write_text(CONFIG)

    def run(*words):
        return trainmedic("run", "--json", "--wait", *words, env=offline, cwd=tmp_path).json

    original = run("--interpreter", python, "--", "trl", "sft", "--config", "sft.yaml")
    weights = (tmp_path / "out/sft/model.safetensors").read_bytes()
    members = run("--from", "last", "--sweep", "learning_rate=0.1,0.2")

    runs = [original, *members]
    assert [item["status"] for item in runs] == ["succeeded"] * 3
    models = [Path(item["output"], "model.safetensors").read_bytes() for item in runs]
    assert (models[0], len(set(models))) == (weights, 3)
