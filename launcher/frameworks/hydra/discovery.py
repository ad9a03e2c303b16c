"""Composes a Hydra program's config from its files, and makes options of its keys and groups."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from msgspec import structs

from ....triage.core.errors import UserError
from ...host.probes import Answer, built_from, read_files
from ...host.small_files import exists, read_small
from ...options.class_source import Parameters, class_parameters
from ...options.discovered import discovered_field, joined
from ...options.fields import Field
from ...options.hydra_source import RUN_DIR_REFERENCE, HydraEntry, hydra_entry, keys_in_code
from ...options.list_items import item_values
from ...options.program_source import Module, module_path, read_module, with_local_imports
from ...options.schema import HydraScript, HydraTree, Schema, SourceFacts
from ...settings import UNKNOWN_START, Settings
from ...settings.syntax import Argument
from ..launched import LaunchedFramework
from ..lightning.detection import lightning_package
from ..lightning.installed import Installed, installed_lightning
from .stored_configs import StoredConfig, stored_configs
from .syntax import CONFIG_DIR, CONFIG_NAME, CONFIG_PATH, HydraArguments

# With any of these, the program has configs that its folder does not show.
_REGISTERS_CONFIGS = re.compile(r"ConfigStore|hydra_zen|SearchPathPlugin|register_\w*configs?\(")
_TRAINER = re.compile(r"(lightning|pytorch_lightning)\.(?:\w+\.)*Trainer")


class _Composed:
    """Wraps the probe's answer, so that what is built from it can be cached by its identity."""

    def __init__(self, answer: Answer) -> None:
        self.answer = answer
        self.values: dict[str, Any] = answer.get("values", {})
        self.targets = {
            key.removesuffix("._target_"): target
            for key, target in self.values.items()
            if key.endswith("._target_") and isinstance(target, str)
        }


def discover(framework: LaunchedFramework, settings: Settings) -> Schema:
    script = framework.source(settings) or Path()
    if not read_module(script).text:  # a missing script has a finding of its own
        return framework.assumed_schema(settings.command)
    if not (entry := hydra_entry(script)):
        raise UserError(f"`{script.name}` has no `@hydra.main` that could be read.")
    words, syntax = settings.command[framework.options_start(settings.command) :], HydraArguments()
    path = syntax.read(words, CONFIG_PATH) or entry.config_path
    name = syntax.read(words, CONFIG_NAME) or entry.config_name
    if path is None or not name or "://" in path:
        raise UserError("The name or the folder of its config is not written in the script.")
    folder, primary = script.parent / path, f"{name.removesuffix('.yaml')}.yaml"
    extra = syntax.read(words, CONFIG_DIR)
    if extra and not exists(folder / primary):
        folder = Path(settings.folder, extra).absolute()
    modules = with_local_imports(read_module(script), settings.folder)
    has_other_configs = (
        bool(extra)
        or "searchpath" in read_small(folder / primary) + "".join(words)
        or any(map(_registers_configs, modules))
    )
    arguments = syntax.split(words)
    stored = stored_configs(modules) if has_other_configs else ()
    first_job = map(_of_first_job, arguments)
    choices = [item.words[0] for item in first_job if _picks_a_config(folder, stored, item)]
    answer = read_files("hydra_values", str(folder), name, json.dumps(stored), *choices)
    composed = built_from(answer, _Composed)
    targets = composed.targets | {
        item.name.removesuffix("._target_"): str(item.value)
        for item in arguments
        if item.name and item.name.endswith("._target_")
    }
    packages = (found[1] for target in targets.values() if (found := _TRAINER.fullmatch(target)))
    package = next(packages, None) or lightning_package(modules[0], settings.folder)
    schema = _schema(
        framework.fields,
        entry._replace(config_name=name, config_path=path),
        composed,
        (*modules, *_homes(tuple(targets.values()), script, settings.folder)),
        tuple(targets.items()),
        installed_lightning(settings, package) if package else None,
        settings.folder,
        has_other_configs,
    )
    if (changes_folder := syntax.read(words, "hydra.job.chdir")) and schema.hydra_script:
        is_on = changes_folder.lower() == "true"
        uses_run_dir = is_on or entry.reads_run_dir or _names_run_dir(schema.defaults)
        facts = schema.hydra_script._replace(changes_folder=is_on, uses_run_dir=uses_run_dir)
        return replace(schema, hydra_script=facts)
    return schema


@lru_cache(maxsize=64)
def _registers_configs(module: Module) -> bool:
    return _REGISTERS_CONFIGS.search(module.text) is not None


def _of_first_job(item: Argument) -> Argument:
    """Returns `a=1` for the sweep `a=1,2`, and an override that the shell split in one word."""
    if not item.name or item.words[0].startswith(("-", "~")):
        return item
    value = str(item.value)
    if not value.startswith(("[", "{", "'", '"')):
        value = value.partition(",")[0]
    return Argument(item.name, value, (f"{item.words[0].partition('=')[0]}={value}",))


def _picks_a_config(folder: Path, stored: Sequence[StoredConfig], item: Argument) -> bool:
    """Leaves out a choice that does not exist, so that the rest can still be checked."""
    group = (item.name or "").lstrip("~").partition("@")[0]
    in_code = {config.name for config in stored if config.group == group}
    if not group or "." in group or UNKNOWN_START in item.words[0]:
        return False
    if not in_code and not exists(folder / group):
        return False
    value = str(item.value).strip("'\"")
    if value in {"", "null"}:
        return item.words[0].startswith("~") or value == "null"
    listed = value.strip("[]").split(",") if value.startswith("[") else [value]
    names = (name.strip().removesuffix(".yaml") for name in listed)
    return all(name in in_code or exists(folder / group / f"{name}.yaml") for name in names)


def _homes(targets: Sequence[str], script: Path, folder: str) -> list[Module]:
    """Returns the project's modules that define the classes which the config names."""
    paths = (module_path(target, script.parent, Path(folder)) for target in targets)
    return [read_module(path) for path in dict.fromkeys(paths) if path]


@lru_cache(maxsize=16)
def _schema(
    described: tuple[Field, ...],
    entry: HydraEntry,
    composed: _Composed,
    modules: tuple[Module, ...],
    targets: tuple[tuple[str, str], ...],
    lightning: Installed | None,
    folder: str,
    has_other_configs: bool,
) -> Schema:
    answer, values = composed.answer, composed.values | item_values(composed.values)
    changes_folder = values.pop("hydra.job.chdir", None)
    changes_folder = entry.changes_folder if changes_folder is None else bool(changes_folder)
    is_multirun = values.pop("hydra.mode", None) == "MULTIRUN"
    chosen, groups = _without_hydras(answer.get("chosen", {})), _without_hydras(answer["groups"])
    sections = {name[: dot.start()] for name in values for dot in re.finditer(r"\.", name)}
    in_code = keys_in_code(modules[0])
    found = _group_fields(groups, chosen) | _value_fields(values, in_code, sections)
    closed, passed_as = dict[str, list[str]](), dict[str, str]()
    for section, target in targets:
        if lightning and _TRAINER.fullmatch(target):
            parameters = lightning.trainer_parameters(section)
            passed_as |= {name.rpartition(".")[2]: name for name in parameters.fields}
        else:
            parameters = _parameters(target, section, entry.script, folder)
        found |= parameters.fields | {
            name: found[name] for name in parameters.fields & values.keys()
        }
        if parameters.is_complete:
            closed[section] = parameters.names
    for flag, default in ((CONFIG_NAME, entry.config_name), (CONFIG_PATH, entry.config_path)):
        found[flag] = discovered_field(flag, default, "")
    found[CONFIG_NAME] = structs.replace(found[CONFIG_NAME], choices=tuple(answer["configs"]))
    error = answer.get("error")
    script = HydraScript(
        error,
        changes_folder or entry.reads_run_dir or _names_run_dir(values),
        changes_folder,
        set(chosen),
        tuple(answer["respelled"].items()),
        answer["configs"],
        in_code,
        is_multirun,
    )
    source = SourceFacts(
        passed_as=passed_as,
        is_certain=not has_other_configs,
        closed_sections=closed,
        uses_lightning=lightning is not None,
        trainer_choices=lightning.choices if lightning else {},
    )
    return Schema(
        joined(described, found),
        values,
        is_complete=not error,
        hydra=HydraTree(sections, groups),
        hydra_script=script,
        source=source,
    )


def _without_hydras(by_group: Mapping[str, Any]) -> dict[str, Any]:
    """Leaves out Hydra's own groups, whose choices may come from plugins."""
    return {key: value for key, value in by_group.items() if not key.startswith("hydra/")}


def _names_run_dir(values: Mapping[str, Any]) -> bool:
    return any(RUN_DIR_REFERENCE.search(str(value)) for value in values.values())


def _group_fields(groups: Mapping[str, list[str]], chosen: Mapping[str, Any]) -> dict[str, Field]:
    moved = {key: groups[group] for key in chosen if (group := key.partition("@")[0]) in groups}
    return {
        key: Field(
            key, key, "", "choice", "A config group.", chosen.get(key), choices=tuple(choices)
        )
        for key, choices in {**groups, **moved}.items()
    }


def _value_fields(
    values: Mapping[str, Any], in_code: frozenset[str], sections: set[str]
) -> dict[str, Field]:
    """Includes the keys that the code reads and the files lack, which a `+` can add."""
    fields = {name: discovered_field(name, value, "") for name, value in values.items()}
    for name in sorted(in_code - sections - fields.keys()):
        section = name.rpartition(".")[0]
        if not section or section in sections:
            fields[name] = discovered_field(name, None, "The script reads it.")
    return fields


def _parameters(target: str, section: str, script: Path, folder: str) -> Parameters:
    if not (path := module_path(target, script.parent, Path(folder))):
        return Parameters({}, {})
    return class_parameters(target.rpartition(".")[2], read_module(path), folder, section)
