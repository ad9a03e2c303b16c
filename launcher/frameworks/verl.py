"""verl's PPO and GRPO entry point, and the recipes that share its options."""

import ast
import re
from pathlib import Path

from ...triage.findings import Finding, Fix
from ...triage.log import Log
from ...triage.numbers import count
from ..adapter import Command, Framework, Recovered, working_folder
from ..rules import tensor_parallel_divides
from ..settings import Settings
from ..syntax import Overrides, Syntax

_MAIN = "verl.trainer.main_ppo"
_ENTRY = re.compile(r"verl\.trainer\.main_ppo|recipe\.\w+\.main_\w+|agentlightning\.verl")
_ENTRY_FILE = re.compile(r"(?:^|/)(verl/trainer/main_\w+|recipe/\w+/main_\w+)\.py$")
_OVERRIDE = r"""(?:'[+~\w.@/-]+(?:=(?:\\.|[^'\\])*)?'|"[+~\w.@/-]+=(?:\\.|[^"\\])*")"""
_OVERRIDE_LIST = re.compile(rf"\[\s*{_OVERRIDE}(?:\s*,\s*{_OVERRIDE})*+\s*\]", re.DOTALL)
_PARAMETERS = re.compile(r"(?<![A-Za-z\d.])(\d{1,3}(?:\.\d)?)[bB](?![A-Za-z\d])")
_TRAINING_BYTES_PER_PARAMETER = 16  # fp32 weights, gradients and Adam's two moments
_LARGE_CARD_GB = 80


class Verl(Framework):
    id = "verl"

    def options_start(self, command: Command) -> int | None:
        for at, word in enumerate(command[1:], 1):
            is_module = command[at - 1] == "-m" and _ENTRY.fullmatch(word)
            if is_module or word.endswith("verl/trainer/main_ppo.py"):
                return at + 1
        return None

    def syntax(self, command: Command) -> Syntax:
        return Overrides()

    def new_settings(self, preset: str | None = None) -> Settings:
        options = self.presets[preset or next(iter(self.presets))].options
        command = self.with_options(("python3", "-m", _MAIN), options)
        return Settings(command, working_folder(), "python3")

    def has_known_defaults(self, command: Command) -> bool:
        is_main = any(word == _MAIN or word.endswith("main_ppo.py") for word in command)
        return is_main and not any(word.startswith(("--config", "-cn", "-cp")) for word in command)

    def with_own_outputs(self, command: Command, suffix: str) -> Command:
        changes: dict[str, str | None] = {}
        for role in ("experiment_name", "output_folder"):
            name = self.roles[role].name
            value = self.value(command, role) or ("run" if role == "experiment_name" else "")
            if value and "${trainer.experiment_name}" not in value:
                changes[name] = _with_suffix(value, suffix)
        return self.with_options(command, changes)

    def recover(self, log: Log) -> Recovered | None:
        """Hydra prints the overrides of a job that failed, as a Python list."""
        paths = [frame.path.replace("\\", "/") for frame in log.frames]
        entries = (found[1] for path in paths if (found := _ENTRY_FILE.search(path)))
        entry = next(entries, _MAIN).replace("/", ".")
        if entry == _MAIN and any("/agentlightning/" in path for path in paths):
            entry = "agentlightning.verl"
        if "actor_rollout_ref." in log.text:
            for listed in reversed(_OVERRIDE_LIST.findall(log.text)):
                overrides = _parse_list(listed)
                if any("actor_rollout_ref." in override for override in overrides):
                    return Recovered(("python3", "-m", entry, *overrides))
        is_verl = any(_ENTRY_FILE.search(path) or "/agentlightning/verl/" in path for path in paths)
        return Recovered(None) if is_verl else None

    def check(self, command: Command) -> list[Finding]:
        nodes, per_node = self.count(command, "node_count"), self.count(command, "gpu_count")
        gpus = nodes * per_node if nodes and per_node else None
        return [
            *tensor_parallel_divides(self, command, gpus, "GPU"),
            *self._batch_holds_a_mini_batch(command),
            *self._model_fits(command, gpus),
        ]

    def _batch_holds_a_mini_batch(self, command: Command) -> list[Finding]:
        batch, mini = self.count(command, "train_batch"), self.count(command, "mini_batch")
        is_dynamic = (self.value(command, "dynamic_batching") or "").lower() == "true"
        if not batch or not mini or batch >= mini or is_dynamic:
            return []
        fix = Fix(
            f"Lower the mini-batch to {batch}",
            f"Each step then makes one update from its {count(batch, 'prompt')}.",
            "changes-training",
            {self.roles["mini_batch"].name: str(batch)},
        )
        title = f"The batch of {batch} is smaller than the mini-batch of {mini}"
        explanation = (
            "verl 0.3 and newer refuse that at the start. Older forks accept it, and silently "
            f"scale the loss by {batch}/{mini}."
        )
        return [Finding("mini-batch", "batch-size", "warning", title, explanation, fixes=(fix,))]

    def _model_fits(self, command: Command, gpus: int | None) -> list[Finding]:
        named = _PARAMETERS.search(Path(self.value(command, "model") or "").name)
        offloads = (self.value(command, "optimizer_offload") or "").lower() == "true"
        if not named or not gpus or offloads or self.count(command, "lora_rank"):
            return []
        needed = float(named[1]) * _TRAINING_BYTES_PER_PARAMETER / gpus
        if needed <= _LARGE_CARD_GB:
            return []
        title = f"A {named[1]}B model needs over {needed:.0f} GB a GPU to train on {gpus}"
        explanation = (
            f"That is an estimate from the model's name, at {_TRAINING_BYTES_PER_PARAMETER} bytes "
            "a parameter for weights, gradients and Adam, before activations and the rollout. It "
            f"is more than an {_LARGE_CARD_GB} GB card has: use a smaller model or more GPUs."
        )
        return [Finding("model-too-large", "gpu-memory", "warning", title, explanation)]


def _with_suffix(value: str, suffix: str) -> str:
    """Quotes around a value are Hydra's, and no part of the name."""
    if quoted := re.fullmatch(r"""(['"])(.*?)/*\1""", value):
        return f"{quoted[1]}{quoted[2]}{suffix}{quoted[1]}"
    return Overrides().quote(value.rstrip("/") + suffix)


def _parse_list(listed: str) -> list[str]:
    try:
        return ast.literal_eval(listed.replace("\n", ""))
    except (SyntaxError, ValueError):
        return []


FRAMEWORK = Verl()
