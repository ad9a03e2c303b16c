"""Programs that read config files, and strategies for what such a file may hold by mistake."""

import contextlib
import datetime
import io
import json
import shlex
from pathlib import Path
from typing import NamedTuple

import yaml
from hypothesis import strategies as st

from trainmedic.app.cli import main
from trainmedic.launcher.frameworks import frameworks

ODD_TEXTS = [
    *("", " ", "a b", "a=b", "a,b", "-", "--x", "~", "/", ".", "..", "*", "[", "{", "{}", "[]"),
    *("true", "no", "null", "None", "auto", "???", "1", "-1", "0.5", "1e-5", "1e999", "nan", "²"),
    *("${a}", "${", "${oc.env:HOME}", "${.}", "a#0", "a.json", "x" * 300, "é", "\0", "\n"),
    *(
        "\ud800",
        "'",
        '"',
        "%s",
        "{a}",
        "⟨a⟩",
        "epoch",
        "steps",
        "grpo",
        "lora",
        "full",
        "~nobody/a",
    ),
]
scalars = st.one_of(
    st.sampled_from([None, True, False, 0, 1, -1, 2, 8, 10**30, 10**400, 0.0, 0.5, -0.5, 1e300]),
    st.sampled_from([float("inf"), float("nan"), datetime.date(2026, 1, 2), b"\xff", {1, 2}]),
    st.sampled_from(ODD_TEXTS),
)
odd_keys = st.sampled_from(
    [
        *(True, False, None, 1, 0.5, datetime.date(2026, 1, 2), "", "a.b", ".", "-", "a b", "\0"),
        *("ENV", "env", "config", "defaults", "_target_", "class_path", "init_args"),
        "NPROC_PER_NODE",
    ]
)
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(odd_keys, inner, max_size=3),
    max_leaves=4,
)


class Program(NamedTuple):
    framework: str
    command: str
    file: str = "a.yaml"
    files: dict[str, str] = {}  # noqa: RUF012
    keys: tuple[str, ...] = ()  # of its file, where they are not the framework's options

    def contents(self, more_names=()):
        """Draws a mapping of its real options, with values and keys of every type."""
        adapter = frameworks()[self.framework]
        roles = (name for names in adapter.role_candidates(None).values() for name in names)
        own = {field.name for field in adapter.fields} | {name.lstrip("-") for name in roles}
        names = st.sampled_from(self.keys or sorted({*own, *more_names}))
        return st.dictionaries(names | odd_keys, values, max_size=8).map(_in_sections)

    def check(self, folder, text, *flags, python="python3"):
        """Returns the JSON that `check` prints for the program with this config file."""
        for name, content in {**self.files, self.file: text}.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(content)
        command = shlex.split(self.command.replace("PYTHON", str(python)))
        with contextlib.redirect_stdout(io.StringIO()) as output:
            status = main(["check", "--json", "--folder", str(folder), *flags, "--", *command])
        assert status in {0, 1}, output.getvalue()
        return json.loads(output.getvalue())

    def written(self, content):
        if self.file.endswith(".json"):
            return json.dumps(content, default=str, skipkeys=True)
        return yaml.safe_dump(content, sort_keys=False)


def _in_sections(flat):
    content = {}
    for name, value in flat.items():
        *parents, key = name.split(".") if isinstance(name, str) and name[1:] else [name]
        section = content
        for parent in parents:
            old = section.get(parent)
            section[parent] = dict(old) if isinstance(old, dict) else {}
            section = section[parent]
        section[key] = value
    return content


HF_SCRIPT = """from transformers import HfArgumentParser, Trainer, TrainingArguments
import sys
HfArgumentParser(TrainingArguments).parse_json_file(sys.argv[1])
"""
CLI_SCRIPT = "from lightning.pytorch.cli import LightningCLI\nLightningCLI()\n"
HYDRA_SCRIPT = """import hydra
@hydra.main(config_path='conf', config_name='main')
def main(cfg):
    print(cfg.lr)
"""
USUAL = ("lr", "batch_size", "epochs", "seed", "output_dir", "resume", "model.path", "data.path")
TRAINER = ("max_epochs", "devices", "precision", "strategy", "logger", "callbacks", "accelerator")
PROGRAMS = {
    "swift": Program("swift", "swift sft a.yaml"),
    "swift-rlhf": Program("swift", "swift rlhf a.json --rlhf_type grpo", "a.json"),
    "trl": Program("trl", "trl grpo --config a.yaml"),
    "llamafactory": Program("llamafactory", "llamafactory-cli train a.yaml"),
    "llamafactory-datasets": Program(
        "llamafactory",
        "llamafactory-cli train a.yaml",
        "data/dataset_info.json",
        {"a.yaml": "dataset: own\nstage: sft\ndo_train: true", "data/a.json": '[{"a": 1}]'},
        tuple(f"own.{key}" for key in ("file_name", "formatting", "columns", "ranking", "tags")),
    ),
    "transformers": Program("transformers", "PYTHON t.py a.json", "a.json", {"t.py": HF_SCRIPT}),
    "easyr1": Program("easyr1", "PYTHON -m verl.trainer.main config=a.yaml"),
    "lightning": Program(
        "lightning",
        "PYTHON t.py fit --config a.yaml",
        files={"t.py": CLI_SCRIPT},
        keys=(*USUAL, "fit", "subcommand", "ckpt_path", *(f"trainer.{key}" for key in TRAINER)),
    ),
    "script": Program("script", "PYTHON t.py --config a.yaml", files={"t.py": "..."}, keys=USUAL),
    "accelerate": Program(
        "trl",
        "accelerate launch --config_file a.yaml t.py --per_device_train_batch_size 2",
        files={"t.py": HF_SCRIPT},
        keys=("num_processes", "num_machines", "gpu_ids", "distributed_type", "deepspeed_config"),
    ),
    "deepspeed": Program(
        "swift",
        "swift sft --model a/b --deepspeed a.json",
        "a.json",
        keys=("train_batch_size", "zero_optimization", "zero_optimization.stage", "bf16.enabled"),
    ),
}
# Each of its checks starts a probe.
HYDRA = Program(
    "hydra",
    "PYTHON t.py",
    "conf/main.yaml",
    {"t.py": HYDRA_SCRIPT},
    (*USUAL, "hydra", "hydra.run.dir", "hydra.job.chdir", "trainer._target_"),
)
