"""Checks the values that go to Lightning's Trainer, however the script takes them."""

import re
from collections.abc import Iterator, Sequence

from ....triage.core.findings import Finding, Fix, Severity
from ....triage.core.near_misses import closest
from ...options.config import Config
from ...options.option_findings import option_finding
from ...options.usual_roles import trainer_option
from ...options.values import guessed

# LightningCLI also takes a class, by its name or as a mapping.
_NOT_A_NAME = re.compile(r"[{?]|\w\.\w|Strategy|Accelerator")
# What other libraries, or Lightning before version 2, call each value.
_OTHER_NAMES = {
    "precision": {
        **dict.fromkeys(("fp16", "float16", "half", "mixed", "amp", "fp16-mixed"), "16-mixed"),
        **dict.fromkeys(("bfloat16", "bfloat16-mixed"), "bf16-mixed"),
        **dict.fromkeys(("fp32", "float32", "full", "no", "32-mixed"), "32-true"),
        **dict.fromkeys(("fp64", "float64", "double"), "64-true"),
    },
    "strategy": {
        **dict.fromkeys(("dp", "ddp2", "ddp_cpu", "horovod", "dpp"), "ddp"),
        **dict.fromkeys(("ddp_sharded", "fsdp_native", "ddp_fully_sharded"), "fsdp"),
        "none": "auto",
    },
    "accelerator": {"gpus": "gpu", "none": "auto"},
}
# The Trainer's arguments that version 2 dropped, with those that took their values.
_REPLACED = {
    "gpus": "devices",
    "num_processes": "devices",
    "tpu_cores": "devices",
    "resume_from_checkpoint": "ckpt_path",
    "replace_sampler_ddp": "use_distributed_sampler",
    "checkpoint_callback": "enable_checkpointing",
    "terminate_on_nan": "detect_anomaly",
    "weights_save_path": "default_root_dir",
}


def trainer_findings(config: Config) -> Iterator[Finding]:
    source = config.schema.source
    for keyword, choices in source.trainer_choices.items():
        name = trainer_option(config, keyword)
        value = config.maybe(name) if name else None
        if not name or type(value) not in {str, int} or _NOT_A_NAME.search(str(value)):
            continue
        text = str(value).lower() if keyword == "strategy" else str(value)
        if text not in choices:
            yield _bad_choice(config, name, keyword, text, choices)


def _bad_choice(
    config: Config, name: str, keyword: str, text: str, choices: Sequence[str]
) -> Finding:
    same = _OTHER_NAMES[keyword].get(text.lower())
    meant = same if same in choices else closest(text, choices)
    # A script may translate its own option, and a plugin may register more names.
    is_passed = keyword in config.schema.source.passed_as
    severity: Severity = "error" if is_passed and (meant or keyword == "precision") else "warning"
    detail = "See that this is what you meant."
    fixes = (
        [Fix(f"Set {name} to {meant}", detail, "changes-training", {name: meant})] if meant else []
    )
    title = f"Lightning has no {keyword} {text}"
    return option_finding(
        "bad-choice", title, f"It has {', '.join(choices)}.", name, fixes, severity
    )


def removed_option(config: Config, name: str, text: str) -> Finding | None:
    """Reports an argument that the Trainer had before Lightning 2, if another has replaced it."""
    keyword = name.rpartition(".")[2]
    new = trainer_option(config, _REPLACED[keyword]) if keyword in _REPLACED else None
    if not new or not config.schema.source.uses_lightning:
        return None
    changes: dict[str, str | None] = {name: None, new: text}
    is_unused = guessed(text) in (0, None) or text == "None"
    if _REPLACED[keyword] == "devices" and is_unused:
        changes = {name: None}
        if keyword == "gpus" and text == "0" and (kind := trainer_option(config, "accelerator")):
            changes[kind] = "cpu"
    title = f"Use {new}" if new in changes else f"Remove {name}"
    fixes = [Fix(title, "It does the same job.", "safe", changes)]
    explanation = f"Lightning 2 has `{new}` in its place."
    return option_finding(
        "unknown-option", f"The Trainer has no {keyword}", explanation, name, fixes
    )
