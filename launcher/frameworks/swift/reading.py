"""ms-swift's options: those of the installed version, and those that a command gives."""

from __future__ import annotations

import re
import shlex
from dataclasses import replace
from stat import S_ISREG
from typing import TYPE_CHECKING, Any, cast

import yaml

from ....triage.errors import UserError
from ...fields import Field, FieldType
from ...options.config import Config
from ...options.discovered import discovered_field, joined
from ...options.option_faults import option_fault, unknown_option
from ...options.schema import Schema
from ...options.values import guessed, shown
from ...probes import Answer, built_from, packages, probe
from ...settings import UNKNOWN_START, Settings
from ...syntax import Flags

if TYPE_CHECKING:
    from . import Swift

_TYPES: dict[str, FieldType] = {"int": "int", "float": "float", "string_to_bool": "bool"}
_SWITCHES: dict[str, bool] = {
    **dict.fromkeys(("yes", "true", "t", "y", "1", Flags.BARE), True),
    **dict.fromkeys(("no", "false", "f", "n", "0"), False),
}


def discover(framework: Swift, settings: Settings) -> Schema:
    from . import ARGUMENT_CLASSES

    found = packages(settings)
    if "swift" not in found.folders:
        raise UserError(f"`{settings.python}` has no ms-swift.")
    class_name = ARGUMENT_CLASSES[framework.head(settings.command)["subcommand"]]
    answer = probe(settings, "swift_options", class_name, seconds=120)
    if "error" in answer:
        raise UserError(f"Importing ms-swift failed with `{answer['error']}`.")
    version = found.versions.get("ms-swift")
    return built_from(
        answer, lambda answer: _schema(framework, answer, version, found.folders["swift"])
    )


def _schema(framework: Swift, answer: Answer, version: str | None, folder: str) -> Schema:
    found: dict[str, Field] = {}
    for name, item in answer["options"].items():
        kind = "list" if item["is_list"] else _TYPES.get(item["type"], "text")
        field = discovered_field(name, item["default"], item["help"], kind)
        if isinstance(default := item["default"], list):
            field = replace(field, default=shlex.join(map(str, cast(list[Any], default))) or None)
        found[name] = replace(field, choices=item["choices"], is_closed=bool(item["choices"]))
    defaults = {name: item["default"] for name, item in answer["options"].items()}
    era = tuple(map(int, re.findall(r"\d+", version)[:2])) if version else None
    return Schema(joined(framework.fields, found), defaults, True, version, era, folder)


def read(framework: Swift, config: Config) -> None:
    command, schema = config.settings.command, config.schema
    variables: dict[str, Any] = {}
    if file := framework.config_file(command):
        layer = _file_layer(config, file)
        variables = layer.pop("ENV", None) or {}
        for name, value in layer.items():
            items = cast(list[Any], value) if isinstance(value, list) else [value]
            _take(framework, config, name, [str(shown(item)) for item in items])
    arguments = framework.syntax(command).split(command[framework.options_start(command) :])
    for item in arguments[1:] if file else arguments:
        if item.name:
            _take(framework, config, item.name, list(item.words[1:] or [item.value or ""]))
        elif UNKNOWN_START not in item.words[0] and item.words[0] != "-h":
            title = f"{item.words[0][:80]!r} belongs to no option"
            config.faults.append(
                option_fault(
                    "stray-argument", title, "ms-swift stops with `remaining_argv`.", item.words[0]
                )
            )
    config.given["subcommand"] = framework.head(command)["subcommand"]
    for field in schema.fields.values():
        if field.place == "variable":
            text = config.variable(field.name) or dict(variables).get(field.name)
            config.given |= {} if text is None else {field.name: guessed(str(text))}


def _file_layer(config: Config, file: str) -> dict[str, Any]:
    try:
        path = config.path(file)
        return dict(yaml.safe_load(path.read_bytes() if S_ISREG(path.stat().st_mode) else b""))
    except (OSError, ValueError, TypeError, yaml.YAMLError) as error:
        config.schema = replace(config.schema, defaults={})
        problem = error.strerror if isinstance(error, OSError) else "It is no YAML or JSON mapping"
        severity = "error" if config.schema.is_complete else "warning"
        config.faults.append(
            option_fault("config-file", f"Cannot read {file}", f"{problem}.", file, (), severity)
        )
        return {}


def _take(framework: Swift, config: Config, spelled: str, texts: list[str]) -> None:
    name, fields = spelled.replace("-", "_"), config.schema.fields
    if name not in fields and config.schema.is_complete:
        longer = [known for known in fields if known.startswith(name)]  # argparse takes a prefix
        if len(longer) != 1:
            is_tolerated = "--ignore_args_error" in config.settings.command
            consequence = "ms-swift stops with `remaining_argv`, after its imports."
            if name != "config" and not is_tolerated:
                text = shlex.join(texts) if texts[1:] else texts[0]
                config.faults.append(
                    unknown_option(config, name, text, consequence, framework.data["renamed"])
                )
            return
        name = longer[0]
    kind = fields[name].type if name in fields else None
    if kind == "list" or name in framework.data["lists"] or texts[1:]:
        config.given[name] = [text for text in texts if text != Flags.BARE]
        if texts[1:] and kind not in {"list", None} and name not in framework.data["lists"]:
            explanation = f"It is given {shlex.join(texts)}. Quote a value that holds blanks."
            config.faults.append(
                option_fault("stray-argument", f"{name} takes one value", explanation, name)
            )
    elif kind == "bool":
        config.given[name] = _SWITCHES.get(texts[0].lower(), texts[0])
    else:
        config.given[name] = guessed(texts[0]) if kind in {"int", "float", None} else texts[0]
