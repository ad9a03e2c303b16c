"""Gives a Lightning script's options: its own flags, or those that LightningCLI makes."""

import ast
import re
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from msgspec import structs

from ...options.argparse_source import script_schema
from ...options.class_source import Parameters, class_parameters
from ...options.discovered import discovered_field, joined
from ...options.fields import Field
from ...options.program_source import (
    Module,
    keywords,
    last_name,
    literal,
    read_module,
    with_local_imports,
)
from ...options.schema import Schema, SourceFacts
from ...options.values import shown
from ...settings import Settings
from .installed import Installed, installed_lightning
from .syntax import SUBCOMMAND

# With any of these, a script writes to places that Lightning does not number for each launch.
_CHOOSES_ITS_FILES = re.compile(
    r"dirpath|\bversion ?=|logger ?= ?False|save_checkpoint|\.save\w*\(|\bopen\(|\.write|\.to_csv"
)
_OTHER_CLI_OPTIONS = ("config", "seed_everything", "ckpt_path", "optimizer", "lr_scheduler")


def discover(
    described: tuple[Field, ...], settings: Settings, script: Path, package: str
) -> Schema:
    modules = with_local_imports(read_module(script), settings.folder)
    return _schema(described, modules, settings.folder, installed_lightning(settings, package))


@lru_cache(maxsize=8)
def _schema(
    described: tuple[Field, ...], modules: tuple[Module, ...], folder: str, lightning: Installed
) -> Schema:
    subclasses = [
        node.name
        for module in modules
        for node in (module.tree.body if "LightningCLI" in module.text else ())
        if isinstance(node, ast.ClassDef) and "LightningCLI" in map(last_name, node.bases)
    ]
    for module in modules:
        if calls := module.calls_of("LightningCLI", *subclasses):
            return _cli_schema(described, calls[0], module, folder, lightning)
    launchers = [item for item in described if item.place != "option"]
    schema = script_schema(launchers, modules[0].path, folder)
    fields, passed_as = dict(schema.fields), dict(schema.source.passed_as)
    if (
        modules[0].calls_of("add_argparse_args")
        and "gpus" in (parameters := lightning.trainer_parameters("")).fields
    ):  # before Lightning 2, the Trainer could add its own flags
        fields = parameters.fields | fields
        passed_as |= {name: name for name in parameters.fields}
        spellings = {f"--{name}": name for name in fields} | dict(schema.source.spellings)
        source = replace(schema.source, spellings=spellings)
        schema = replace(
            schema, defaults=parameters.defaults | dict(schema.defaults), source=source
        )
    for keyword, choices in lightning.choices.items():
        if (name := passed_as.get(keyword)) and not fields[name].choices:
            fields[name] = structs.replace(fields[name], choices=choices)
    source = replace(
        schema.source,
        passed_as=passed_as,
        uses_lightning=True,
        trainer_choices=lightning.choices,
        has_own_folder=bool(modules[0].calls_of("Trainer"))
        and not any(_CHOOSES_ITS_FILES.search(module.text) for module in modules),
    )
    return replace(schema, fields=fields, source=source)


def _cli_schema(
    described: tuple[Field, ...], call: ast.Call, module: Module, folder: str, lightning: Installed
) -> Schema:
    given = keywords(call, "model_class", "datamodule_class")
    is_plain = last_name(call.func) == "LightningCLI" and not (
        {"parser_kwargs", "parser_class", "args"} & given.keys()
    )
    has_subcommands = literal(given.get("run"), True) is not False
    trainer = lightning.trainer_parameters("trainer")
    sections = {
        "trainer": trainer._replace(is_complete=False) if "trainer_class" in given else trainer
    }
    for section, keyword in (("model", "model_class"), ("data", "datamodule_class")):
        if keyword in given and not literal(given.get(f"subclass_mode_{section}")):
            sections[section] = class_parameters(last_name(given[keyword]), module, folder, section)
    names = [name for name in _OTHER_CLI_OPTIONS if has_subcommands or name != "ckpt_path"]
    found = {name: discovered_field(name, None, "") for name in names}
    defaults: dict[str, Any] = dict.fromkeys(names)
    for parameters in sections.values():
        found |= parameters.fields
        defaults |= parameters.defaults
    for name, value in _trainer_defaults(given, module, trainer).items():
        defaults[name] = value
        found[name] = structs.replace(found[name], default=shown(value))
    if has_subcommands:
        found[SUBCOMMAND] = discovered_field(SUBCOMMAND, None, "")
    passed_as = {name.removeprefix("trainer."): name for name in trainer.fields}
    source = SourceFacts(
        passed_as=passed_as | ({"ckpt_path": "ckpt_path"} if has_subcommands else {}),
        required=[name for item in sections.values() for name in item.required],
        is_certain=is_plain,
        closed_sections={name: item.names for name, item in sections.items() if item.is_complete},
        has_cli=True,
        has_subcommands=has_subcommands,
        uses_lightning=True,
        trainer_choices=lightning.choices,
    )
    return Schema(
        joined(described, found), defaults, why_partial=lightning.why_unread, source=source
    )


def _trainer_defaults(
    given: dict[str, ast.expr], module: Module, trainer: Parameters
) -> dict[str, Any]:
    """Returns the script's `trainer_defaults`, and the folder that no value stands for."""
    values: dict[str, Any] = {"trainer.default_root_dir": "."}
    if isinstance(written := module.assigned(given.get("trainer_defaults")), ast.Dict):
        for key, value in zip(written.keys, written.values, strict=True):
            values[f"trainer.{literal(key)}"] = literal(value)
    return {name: value for name, value in values.items() if name in trainer.fields}
