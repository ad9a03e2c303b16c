"""Writes projects for verl and EasyR1, and dry-runs them through the command line."""

import json
import os
import subprocess
from pathlib import Path

import pyarrow
import pyarrow.parquet

from .command_line import trainmedic
from .stand_in_driver import compile_driver

STAGE = Path(__file__).parents[1] / "frameworks/cpu_stage"
GSM8K = "openai/gsm8k"
CHAT_TEMPLATE = (
    "{% for turn in messages %}<|im_start|>{{ turn.role }}\n{{ turn.content }}<|im_end|>\n"
    "{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
QWEN_7B = {
    "architectures": ["Qwen2ForCausalLM"],
    "model_type": "qwen2",
    "hidden_size": 3584,
    "intermediate_size": 18944,
    "num_hidden_layers": 28,
    "num_attention_heads": 28,
    "num_key_value_heads": 4,
    "max_position_embeddings": 32768,
    "vocab_size": 152064,
    "torch_dtype": "bfloat16",
}
VERL_OPTIONS = {
    "algorithm.adv_estimator": "grpo",
    "data.train_batch_size": 1024,
    "data.max_prompt_length": 512,
    "data.max_response_length": 1024,
    "data.filter_overlong_prompts": True,
    "data.truncation": "error",
    "actor_rollout_ref.model.use_remove_padding": True,
    "actor_rollout_ref.actor.ppo_mini_batch_size": 256,
    "actor_rollout_ref.actor.ppo_micro_batch_size_per_gpu": 40,
    "actor_rollout_ref.actor.use_kl_loss": True,
    "actor_rollout_ref.rollout.name": "vllm",
    "actor_rollout_ref.rollout.n": 5,
    "actor_rollout_ref.rollout.tensor_model_parallel_size": 2,
    "actor_rollout_ref.rollout.log_prob_micro_batch_size_per_gpu": 40,
    "actor_rollout_ref.ref.log_prob_micro_batch_size_per_gpu": 40,
    "actor_rollout_ref.ref.fsdp_config.param_offload": True,
    "trainer.logger": "[console,wandb]",
    "trainer.n_gpus_per_node": 8,
    "trainer.test_freq": 5,
}


def write_model(python, folder):
    """Writes a tokenizer, the config of a 7B model, and weights that nothing could load."""
    subprocess.run(
        [python, Path(__file__).with_name("write_tiny_model.py")], cwd=folder, check=True
    )
    model = folder / "model"
    (model / "config.json").write_text(json.dumps(QWEN_7B))
    (model / "chat_template.jinja").write_text(CHAT_TEMPLATE)
    (model / "model.safetensors").write_text("These are not weights.")
    return model


def write_stand_ins(folder):
    """Gives a folder the CPU stage's vLLM and qwen_vl_utils, without that stage's patches."""
    info = folder / "vllm-0.8.5.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: vllm\nVersion: 0.8.5\n")
    for name in ("vllm", "qwen_vl_utils", "made_up_responses.py"):
        (folder / name).symlink_to(STAGE / name)
    return folder


def row(number, question=None, source=GSM8K):
    """Returns a row with the columns of verl's GSM8K files and of EasyR1's math set."""
    question = question or f"A farm has {number} hens and buys 7 more. How many has it now?"
    return {
        "data_source": source,
        "prompt": [{"role": "user", "content": question}],
        "ability": "math",
        "reward_model": {"style": "rule", "ground_truth": str(number + 7)},
        "extra_info": {"split": "train", "index": number},
        "problem": question,
        "answer": str(number + 7),
    }


def rows(count):
    return [row(number) for number in range(count)]


def write_rows(path, items):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(items), path)


def files_in(folder):
    paths = (path for path in folder.rglob("*") if ".git" not in path.parts)
    return {path: (path.lstat().st_size, path.lstat().st_mtime_ns) for path in paths}


class VerlProject:
    """Is a folder with sound data, and settings like those of verl's GRPO example for 8 GPUs."""

    def __init__(self, python, model, top, env):
        self.python, self.model, self.folder = python, model, top / "project"
        self.folder.mkdir()
        self.search_path = [write_stand_ins(top / "packages")]
        gpus = {"STAND_IN_GPUS": "8", "STAND_IN_IDLE": "1", "CUDA_VISIBLE_DEVICES": None}
        self.env = {**env, **compile_driver(top), **gpus}
        self.program = ["-m", "verl.trainer.main_ppo"]
        self.options = {"data.train_files": "train.parquet", "data.val_files": "test.parquet"}
        self.options |= self.example_options()
        self.write_data(rows(2000), rows(20))

    def example_options(self):
        return VERL_OPTIONS | {"actor_rollout_ref.model.path": self.model}

    def write_data(self, training=None, validation=None):
        for name, items in (("train", training), ("test", validation)):
            if items is not None:
                write_rows(self.folder / f"{name}.parquet", items)

    def use_reward(self, source):
        (self.folder / "reward.py").write_text(source)
        self.options[self.reward_option] = "reward.py"

    reward_option = "custom_reward_function.path"

    def command(self):
        overrides = (f"{name}={value}" for name, value in self.options.items())
        return [self.python, *self.program, *overrides]

    def variables(self):
        return self.env | {"PYTHONPATH": os.pathsep.join(map(str, self.search_path))}

    def dry_run(self, has_second_stage=False):
        """Returns the report, once it has seen that the project's folder is as it was."""
        flags = [] if has_second_stage else ["--no-second-stage"]
        before = files_in(self.folder)
        words = ["dry-run", "--json", *flags, "--", *self.command()]
        result = trainmedic(*words, env=self.variables(), cwd=self.folder, timeout=900)
        assert result.out, result.err
        assert files_in(self.folder) == before
        return result.json


class NewVerlProject(VerlProject):
    reward_option = "reward.custom_reward_function.path"


class EasyR1Project(VerlProject):
    """Takes the checkout's example config, with its prompt format and its reward."""

    reward_option = "worker.reward.reward_function"

    def __init__(self, python, model, top, env, checkout):
        self.examples = checkout / "examples"
        super().__init__(python, model, top, env)
        self.search_path.append(checkout)
        self.program = ["-m", "verl.trainer.main"]

    def example_options(self):
        return {
            "config": self.examples / "config.yaml",
            "data.format_prompt": self.examples / "format_prompt/math.jinja",
            "worker.actor.model.model_path": self.model,
            self.reward_option: self.examples / "reward_function/math.py:compute_score",
            "trainer.n_gpus_per_node": 8,
        }

    def use_reward(self, source):
        super().use_reward(source)
        self.options[self.reward_option] += ":compute_score"
