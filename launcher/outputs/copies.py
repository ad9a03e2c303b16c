"""Gives a clone or a sweep's member outputs of its own."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ...triage.core.errors import UserError
from ...triage.core.roles import Role
from ..frameworks import framework_of
from ..frameworks.editing import with_file
from ..host.app_log import logged
from ..options.config import Config
from ..options.config_copies import edited_copy
from ..options.config_edits import Edit
from ..options.config_files import ConfigFile, leaves
from ..settings import Settings
from ..settings.syntax import Flags
from .checkpoints import resume_source
from .locations import Output, find_outputs

_RUN_NAMES = {"experiment_name", "exp_name", "run_name"}
_FILE_ENDINGS = (".json", ".jsonl", ".csv", ".txt", ".log", ".pt", ".pth", ".ckpt", ".safetensors")


class CopyPlan(NamedTuple):
    """Lists the changes that give a copy its own outputs."""

    arguments: dict[str, str | None]
    env: dict[str, str]
    file_edits: dict[ConfigFile, dict[str, str | None]]
    old_outputs: tuple[str, ...]


def with_own_outputs(config: Config, suffix: str) -> Settings:
    """Moves every output that it can, and marks the settings so that a check finds the rest."""
    plan, original = plan_copy(config, suffix), config.settings
    settings = framework_of(original).edited(original, plan.arguments)
    command = settings.command
    for file, values in plan.file_edits.items():
        with logged(f"edit a copy of {file.path}", UserError):  # the check then refuses the copy
            edits = (Edit(name, text, removes=text is None) for name, text in values.items())
            command = with_file(command, file.name, str(edited_copy(file, edits)))
    taken = (*(original.taken_outputs or ()), *plan.old_outputs)
    return replace(settings, command=command, env={**settings.env, **plan.env}, taken_outputs=taken)


def plan_copy(config: Config, suffix: str) -> CopyPlan:
    """Works out the changes, and writes nothing."""
    outputs = [item for item in find_outputs(config) if not item.is_derived]
    plan = CopyPlan({}, {}, {}, tuple(item.location for item in outputs))
    changes: dict[str, str | None] = {**_new_names(config, suffix)}
    renamed = replace(config, given={**config.given, **changes})
    after_renaming = {item.name: item.location for item in find_outputs(renamed)}
    moved: dict[str, str] = {}
    for output in sorted(outputs, key=lambda item: len(item.location)):
        if after_renaming.get(output.name, output.location) != output.location:
            moved[output.location] = after_renaming[output.name]
        elif output.kind != "unclear":
            text = moved[output.location] = _new_place(output, moved, suffix)
            (plan.env if output.is_variable else changes)[output.name] = text
    for name, text in (changes | _not_resuming(config, outputs)).items():
        _add_change(plan, config, name, text)
    return plan


def _add_change(plan: CopyPlan, config: Config, name: str, text: str | None) -> None:
    # No argument can take a key out of a file.
    file = _file_with(config, name) if text is None else file_to_edit(config, name)
    if file:
        plan.file_edits.setdefault(file, {})[name] = text
    if config.is_given(name):
        plan.arguments[name] = text and config.syntax.quote(text)
    elif not file:
        plan.arguments[name] = "null" if text is None else config.syntax.quote(text)


def _new_names(config: Config, suffix: str) -> dict[str, str]:
    """Renames the experiment, since trackers and default folders go by its name."""
    own = config.roles.get(Role.EXPERIMENT_NAME)
    names = {own: "run"} if own and config.spec.checkpoints else {}
    is_set = set(config.set_names())
    for name in (name for name in config.all_names() if name in is_set or name == own):
        is_name = name.rpartition(".")[2].replace("-", "_") in _RUN_NAMES and name in is_set
        value = config.raw(name)
        if (is_name or name == own) and value not in (None, "", Flags.BARE):
            names[name] = str(value)
    # A name that is made from another one changes with it.
    return {name: text + suffix for name, text in names.items() if "_name}" not in text}


def _new_place(output: Output, moved: Mapping[str, str], suffix: str) -> str:
    for old, new in moved.items():
        if Path(output.location).is_relative_to(old):
            return os.path.normpath(Path(new, os.path.relpath(output.location, old)))
    text = output.text.rstrip("/")
    if text.rpartition("/")[2] in {"", ".", "..", "~"}:
        return f"{text}/{suffix.lstrip('-')}"
    ending = next((ending for ending in _FILE_ENDINGS if text.endswith(ending)), "")
    return text.removesuffix(ending) + suffix + ending


def _not_resuming(config: Config, outputs: list[Output]) -> dict[str, str | None]:
    """Drops the option by which the original went on from one of its own checkpoints."""
    source, spec = resume_source(config), config.spec.checkpoints
    if not source or not source.option:
        return {}
    if not any(Path(os.path.realpath(source.path)).is_relative_to(o.location) for o in outputs):
        return {}
    changes: dict[str, str | None] = {source.option: None}
    if spec and spec.named_if and spec.automatic_if:
        for name in spec.named_if:
            is_by_argument = config.schema.defaults.get(name) != config.raw(name)
            changes[name] = None if is_by_argument else spec.automatic_if[name]
    return changes


def file_to_edit(config: Config, name: str) -> ConfigFile | None:
    """Returns the config file that sets an option, if an argument might not override it."""
    framework = framework_of(config.settings)
    if config.files and framework.reads_only_its_file(config.settings.command):
        return _file_with(config, name) or config.files[-1]
    return None if framework.arguments_override_files else _file_with(config, name)


def _file_with(config: Config, name: str) -> ConfigFile | None:
    return next(
        (file for file in reversed(config.files) if name in dict(leaves(file.content))), None
    )
