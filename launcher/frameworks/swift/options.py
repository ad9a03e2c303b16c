"""Reads ms-swift's options: those of the installed version, and those that a command gives."""

from __future__ import annotations

import re
import shlex
from typing import Any, cast

from msgspec import structs

from ....triage.core.errors import UserError
from ...host.probes import Answer, built_from, packages, probe
from ...options.config import Config
from ...options.config_files import ConfigFile
from ...options.discovered import discovered_field, joined
from ...options.fields import Field, FieldType
from ...options.option_findings import option_finding, unknown_option
from ...options.schema import Schema
from ...options.values import guessed, shown
from ...settings import UNKNOWN_START, Settings
from ...settings.syntax import Flags
from ..base import Framework

_TYPES: dict[str, FieldType] = {"int": "int", "float": "float", "string_to_bool": "bool"}
_SWITCHES: dict[str, bool] = {
    **dict.fromkeys(("yes", "true", "t", "y", "1", Flags.BARE), True),
    **dict.fromkeys(("no", "false", "f", "n", "0"), False),
}


def discover(framework: Framework, settings: Settings, class_name: str) -> Schema:

    found = packages(settings)
    if "swift" not in found.folders:
        raise UserError(f"`{settings.python}` has no ms-swift.")
    answer = probe(settings, "swift_options", class_name, seconds=120)
    if "error" in answer:
        raise UserError(f"Importing ms-swift failed with `{answer['error']}`.")
    version = found.versions.get("ms-swift")
    return built_from(
        answer, lambda answer: _schema(framework, answer, version, found.folders["swift"])
    )


def _schema(framework: Framework, answer: Answer, version: str | None, folder: str) -> Schema:
    found: dict[str, Field] = {}
    for name, item in answer["options"].items():
        kind = "list" if item["is_list"] else _TYPES.get(item["type"], "text")
        field = discovered_field(name, item["default"], item["help"], kind)
        if isinstance(default := item["default"], list):
            field = structs.replace(
                field, default=shlex.join(map(str, cast(list[Any], default))) or None
            )
        found[name] = structs.replace(
            field, choices=tuple(item["choices"]), is_closed=bool(item["choices"])
        )
    defaults = {name: item["default"] for name, item in answer["options"].items()}
    api_version = tuple(map(int, re.findall(r"\d+", version)[:2])) if version else None
    return Schema(joined(framework.fields, found), defaults, True, version, api_version, folder)


def read_file(framework: Framework, config: Config, file: ConfigFile) -> None:
    """Reads the file as ms-swift does, which turns each key into a flag."""
    for key, value in file.content.items():
        if key == "ENV" and isinstance(value, dict):
            variables = cast(dict[Any, Any], value).items()
            config.file_values |= {str(name): guessed(str(text)) for name, text in variables}
        elif key != "ENV":
            items = cast(list[Any], value) if isinstance(value, list) else [value]
            texts = [str(shown(item)) for item in items] or [Flags.BARE]
            _take(framework, config, str(key), texts, config.file_values)


def read(framework: Framework, config: Config) -> None:
    command = config.settings.command
    files = framework.config_file_names(command)
    for item in config.syntax.split(config.words):
        word = item.words[0]
        if item.name:
            texts = list(item.words[1:] or [item.value or ""])
            _take(framework, config, item.name, texts, config.given)
        elif UNKNOWN_START not in word and word not in ("-h", *files):
            title = f"{word[:80]!r} belongs to no option"
            explanation = "ms-swift stops with `remaining_argv`."
            config.problems.append(option_finding("stray-argument", title, explanation, word))
    config.given["subcommand"] = framework.head(command)["subcommand"]
    for field in config.schema.fields.values():
        if field.place == "variable" and (text := config.variable(field.name)):
            config.given[field.name] = guessed(text)


def _take(
    framework: Framework, config: Config, spelled: str, texts: list[str], layer: dict[str, Any]
) -> None:
    name, fields = spelled.replace("-", "_"), config.schema.fields
    if name not in fields and config.schema.is_complete:
        longer = [known for known in fields if known.startswith(name)]  # argparse takes a prefix
        if len(longer) != 1:
            is_tolerated = "--ignore_args_error" in config.settings.command
            consequence = "ms-swift stops with `remaining_argv`, after its imports."
            if name != "config" and not is_tolerated:
                text = shlex.join(texts) if texts[1:] else texts[0]
                config.problems.append(
                    unknown_option(config, name, text, consequence, framework.spec.renamed)
                )
            return
        name = longer[0]
    kind = fields[name].type if name in fields else None
    if kind == "list" or name in framework.spec.lists or texts[1:]:
        layer[name] = [text for text in texts if text != Flags.BARE]
        if texts[1:] and kind not in {"list", None} and name not in framework.spec.lists:
            explanation = f"It is given {shlex.join(texts)}. Quote a value that holds blanks."
            config.problems.append(
                option_finding("stray-argument", f"{name} takes one value", explanation, name)
            )
    elif kind == "bool":
        layer[name] = _SWITCHES.get(texts[0].lower(), texts[0])
    else:
        layer[name] = guessed(texts[0]) if kind in {"int", "float", None} else texts[0]
