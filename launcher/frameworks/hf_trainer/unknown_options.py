"""Reports the options that a program does not have, with what took the place of each."""

import json
import shlex
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, cast

from ....triage.core.findings import Finding, Fix
from ...options.config import Config
from ...options.option_findings import unknown_option
from ...options.values import shown
from ...settings.syntax import Flags
from .traits import TrainerTraits

_SAME = "It means the same."
_IGNORED = "The program accepts it, and does nothing with it."
# The switches that became a value of another option.
_NOW_VALUES = {
    "group_by_length": ("train_sampling_strategy", "group_by_length"),
    "adafactor": ("optim", "adafactor"),
    "include_inputs_for_metrics": ("include_for_metrics", "inputs"),
    "tpu_metrics_debug": ("debug", "tpu_metrics_debug"),
}
# The options that became a key in another option's JSON.
_NOW_KEYS = {
    "dispatch_batches": ("accelerator_config", "dispatch_batches"),
    "split_batches": ("accelerator_config", "split_batches"),
    "fsdp_min_num_params": ("fsdp_config", "min_num_params"),
    "fsdp_transformer_layer_cls_to_wrap": ("fsdp_config", "transformer_layer_cls_to_wrap"),
}
_NOW_VARIABLES = {"logging_dir": "TENSORBOARD_LOGGING_DIR"}


def unknown_findings(framework: TrainerTraits, config: Config) -> Iterator[Finding]:
    if not config.schema.is_complete:
        return
    for name in dict.fromkeys([*config.given, *config.file_values]):
        field = config.schema.fields.get(name)
        if (field and field.place != "head") or framework.is_own_flag(config, name):
            continue
        treatment = framework.treatment_of_unknown(config, is_in_file=name not in config.given)
        if treatment != "allowed":
            yield _finding(framework, config, name, is_refused=treatment == "refused")


def _finding(framework: TrainerTraits, config: Config, name: str, *, is_refused: bool) -> Finding:
    value, renamed = config.raw(name), dict(framework.renamed)
    completions = [known for known in config.schema.fields if known.startswith(f"{name}_")]
    if len(completions) == 1:
        renamed.setdefault(name, completions[0])
    if name.startswith("no_") and config.schema.defaults.get(name.removeprefix("no_")) is False:
        renamed.setdefault(name, "")  # the parser negates only what is on by default
    is_off = value in (False, 0, None) or str(value).lower() == "false"
    successor = _successor(config, name, value)
    # A name's neighbours mean something else, and the user's value for its successor stands.
    if successor or (is_off and name in _NOW_VALUES) or _is_superseded(config, renamed.get(name)):
        renamed[name] = ""
    consequence = framework.refusal if is_refused else _IGNORED
    severity = "error" if is_refused else "warning"
    # A near miss must not become a launcher's field, a variable or the config file.
    options = {key: item for key, item in config.schema.fields.items() if item.place == "option"}
    narrowed = replace(config, schema=replace(config.schema, fields=options))
    found = unknown_option(narrowed, name, _text(config, name), consequence, renamed, severity)
    if successor and not (is_off and name in _NOW_VALUES):
        return replace(found, fixes=(successor,))
    return found


def _is_superseded(config: Config, new_name: str | None) -> bool:
    return bool(new_name and new_name in config.given and config.maybe(new_name))


def _text(config: Config, name: str) -> str:
    if (written := config.syntax.read(config.words, name)) is not None:
        return written
    value = config.raw(name)
    if isinstance(value, list) and isinstance(config.syntax, Flags):
        return shlex.join(map(str, cast(list[Any], value)))
    return config.syntax.quote(value) if isinstance(value, str) else shown(value) or "null"


def _successor(config: Config, name: str, value: Any) -> Fix | None:
    """Returns the fix for an option whose value cannot simply go to a new name."""
    if variable := _NOW_VARIABLES.get(name):
        return Fix(f"Use {variable}", _SAME, "safe", {name: None}, {variable: str(value)})
    option, text = _NOW_VALUES.get(name) or _NOW_KEYS.get(name) or ("", "")
    if option not in config.schema.fields:
        return None
    if name in _NOW_KEYS:
        if config.is_set(option):
            return Fix(f"Move it into {option}", f"Its key there is `{text}`.", "manual")
        text = json.dumps({text: True if value == Flags.BARE else value})
    return Fix(f"Set {option} to {text}", _SAME, "safe", {name: None, option: text})
