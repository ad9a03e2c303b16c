"""Reads EasyR1's three layers of options: its dataclasses, a YAML file, and the command."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

from msgspec import structs

from ....triage.core.errors import UserError
from ....triage.core.findings import Finding, Fix
from ...host.documents import UnreadableConfig, parse_document
from ...host.interpreters import is_easyr1
from ...host.probes import Answer, built_from, package_folder, read_files
from ...options.config import Config
from ...options.config_files import ConfigFile, leaves
from ...options.discovered import discovered_field, joined
from ...options.option_findings import option_finding, unknown_option
from ...options.schema import Schema, Unrunnable
from ...options.values import guessed, type_named
from ...settings import UNKNOWN_START, Settings
from ..base import Framework


@lru_cache(maxsize=1024)
def yaml_value(text: str) -> Any:
    try:
        value = parse_document(text)
    except UnreadableConfig:
        return text
    return guessed(value) if value == text else value  # YAML alone takes 1e-6 for text


def discover(framework: Framework, settings: Settings) -> Schema:
    package = package_folder(settings, "verl")
    if not package:
        raise UserError("EasyR1 is not in the folder, nor installed in the interpreter.")
    if not is_easyr1(package):
        raise Unrunnable(f"The `verl` in `{package.parent}` is verl itself, not EasyR1.")
    answer = read_files("dataclass_source", str(package), "PPOConfig")
    return built_from(answer, lambda answer: _class_schema(framework, package, answer))


def _class_schema(framework: Framework, package: Path, answer: Answer) -> Schema:
    declared: dict[str, dict[str, Any]] = answer["fields"]
    found = {"config": discovered_field("config", None, "")}
    for name, item in declared.items():
        field = discovered_field(
            name, item["default"], item.get("help", ""), type_named(item["type"])
        )
        caveat = "EasyR1 works this out itself, and overwrites it." if item["derived"] else ""
        found[name] = structs.replace(field, caveat=caveat, is_derived=bool(item["derived"]))
    version = re.search(
        r"""__version__ = ['"](.*?)['"]""", (package / "__init__.py").read_text(errors="replace")
    )
    defaults = {name: item["default"] for name, item in declared.items()}
    fields = joined(framework.fields, found)
    api_version = (0, 3, 2) if "worker.reward.reward_type" in declared else (0, 3, 3)
    return Schema(
        fields,
        defaults,
        True,
        version and version[1],
        api_version,
        str(package),
        open_sections=frozenset(
            name for name, item in declared.items() if "dict" in item["type"].lower()
        ),
    )


def read_file(config: Config, file: ConfigFile) -> None:
    schema = config.schema
    for name, value in leaves(file.content, is_option=schema.fields.__contains__):
        is_section = value == {} and name not in schema.fields
        if schema.is_complete and not is_section and not _is_known(name, schema):
            detail = f"Remove `{name}`, or use this version's example."
            fixes = [Fix("Edit the config file", detail, "manual")]
            title = f"The config file sets {name}, which this version lacks"
            explanation = "OmegaConf refuses it."
            config.problems.append(
                option_finding("unknown-option", title, explanation, "config", fixes)
            )
        config.file_values[name] = guessed(value) if isinstance(value, str) else value


def read(framework: Framework, config: Config) -> None:
    schema = config.schema
    config.has_interpolation = True
    for word in config.words:
        spelled, equals, text = word.partition("=")
        if UNKNOWN_START in spelled:
            continue
        name = spelled.lstrip("+")
        value = text if UNKNOWN_START in text else yaml_value(text)
        if name != spelled:
            fix = Fix("Drop the +", "It sets the same option.", "safe", {spelled: None, name: text})
            explanation = "That is Hydra's syntax, and EasyR1 does not use Hydra."
            config.problems.append(
                option_finding(
                    "needless-plus", f"{spelled} must have no +", explanation, name, [fix]
                )
            )
        elif not equals:
            explanation = "Each argument must be `option=value`."
            config.problems.append(
                option_finding("bad-override", f"EasyR1 cannot read {word[:80]}", explanation, name)
            )
        else:
            values = dict(leaves(value, name, schema.fields.__contains__))
            if schema.is_complete and not all(_is_known(leaf, schema) for leaf in values):
                consequence = "OmegaConf refuses it before anything loads."
                config.problems.append(
                    unknown_option(config, name, text, consequence, framework.spec.renamed)
                )
            config.problems += _misread(config, name, text, value)
            config.given |= {leaf: _converted(leaf, item, schema) for leaf, item in values.items()}


def _is_known(name: str, schema: Schema) -> bool:
    """Returns whether it is an option, or lies inside an option that is a dictionary."""
    parents = (name[: dot.start()] for dot in re.finditer(r"\.", name))
    return name in schema.fields or not schema.open_sections.isdisjoint(parents)


def _converted(name: str, value: Any, schema: Schema) -> Any:
    """OmegaConf turns text into the declared type where it can."""
    field = schema.fields.get(name)
    if field and field.type in {"int", "float", "bool"} and isinstance(value, str):
        with suppress(KeyError):
            return {"y": True, "n": False}[value.lower()]
        return guessed(value)
    return value


def _misread(config: Config, name: str, text: str, value: Any) -> Iterator[Finding]:
    field = config.schema.fields.get(name)
    if isinstance(value, dict) and any(":" in str(key) for key in cast(dict[Any, Any], value)):
        fix = Fix(
            "Put a blank after each colon",
            "",
            "changes-training",
            {name: re.sub(r":(?! )", ": ", text)},
        )
        explanation = "YAML reads `{n:16}` as one key with no value."
        yield option_finding(
            "misread-value",
            f"{name} is not read as a dictionary",
            explanation,
            name,
            [fix],
            "warning",
        )
    elif field and field.type == "list" and isinstance(value, str) and UNKNOWN_START not in text:
        fix = Fix("Make it a list", "", "safe", {name: f"[{text}]"})
        yield option_finding(
            "bad-list", f"{field.label} must be a list", f"`{name}` is `{text}`.", name, [fix]
        )
    elif field and field.type in {"text", "file", "folder"} and field.group:
        if isinstance(value, list):
            yield option_finding(
                "bad-list",
                f"{field.label} must be one text, not a list",
                f"`{name}` is `{text}`.",
                name,
            )
        elif (
            value is not None
            and not isinstance(value, dict)
            and str(value) != text.strip("'\"").replace("''", "'")
        ):
            fix = Fix("Quote it", "", "safe", {name: "'" + text.replace("'", "''") + "'"})
            explanation = "Values are YAML, which has its own ideas about such text."
            yield option_finding(
                "misread-value",
                f"{field.label} is read as {value}",
                explanation,
                name,
                [fix],
                "warning",
            )
