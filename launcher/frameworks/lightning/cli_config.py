"""Reads LightningCLI's config files and lists as jsonargparse does."""

import json
import re
from contextlib import suppress
from typing import Any, cast

from ....triage.core.findings import Finding, Fix
from ...host.near_paths import nearest_path
from ...options.config import Config
from ...options.config_files import ConfigFile, UnreadableConfig, leaves, parse_config
from ...options.list_items import ITEM_NAME, item_values, with_item_value
from ...options.option_findings import option_finding
from ...options.values import guessed
from ..base import Changes
from .syntax import SUBCOMMAND, SUBCOMMANDS

_EXPONENT = re.compile(r"[+-]?[\d.]+[eE][+-]?\d+")


def read_cli_file(config: Config, file: ConfigFile) -> None:
    """Corrects what a plain reading of the file gave."""
    subcommand = config.syntax.read(config.words, SUBCOMMAND) or file.content.get(SUBCOMMAND)
    for name, value in leaves(file.content):
        section, _, inner = name.partition(".")
        if section in SUBCOMMANDS:  # a file before the subcommand has a section for each
            config.file_values.pop(name, None)
            config.file_values.setdefault(SUBCOMMAND, subcommand or section)
            if section != (subcommand or section) or not inner:
                continue
            name = inner
        if isinstance(value, str) and _EXPONENT.fullmatch(value):  # PyYAML reads `1e-3` as text
            value = guessed(value)
        config.file_values[name] = value
    if config.file_values.get("trainer.default_root_dir", "") is None:
        del config.file_values["trainer.default_root_dir"]  # it stands for the working folder


def read_lists(config: Config) -> None:
    """Reads arguments such as `[0,1]` as lists, and makes options of the values in each list."""
    for name, text in list(config.given.items()):
        if isinstance(text, str) and text.startswith("["):
            with suppress(UnreadableConfig):
                config.given[name] = parse_config(f"value: {text}", ".yaml")["value"]
    in_force = {key: value for key, value in config.file_values.items() if key not in config.given}
    config.file_values |= item_values(in_force)
    config.given |= item_values(config.given)


def as_entire_lists(config: Config, changes: Changes) -> Changes:
    """No argument reaches one item of a list, so the change gives the entire list again."""
    result: dict[str, str | None] = {}
    lists: dict[str, list[Any]] = {}
    for name, text in changes.items():
        item = ITEM_NAME.fullmatch(name)
        old = config.raw(item[1]) if item and config.has(item[1]) else None
        if item and name in item_values({item[1]: old}):
            items = lists.get(item[1], cast(list[Any], old))
            lists[item[1]] = with_item_value(items, int(item[2]), item[3], text and guessed(text))
            result[item[1]] = json.dumps(lists[item[1]], default=str, skipkeys=True)
        else:
            result[name] = text
    return result


def unreadable_file(config: Config, name: str, error: UnreadableConfig) -> Finding:
    fixes: list[Fix] = []
    is_last = config.syntax.read(config.words, "config") == name
    if is_last and (meant := nearest_path(config.settings.folder, name)):
        detail = "See that this is what you meant."
        fixes.append(Fix(f"Use {meant}", detail, "changes-training", {"config": meant}))
    # jsonargparse reads more than YAML's safe subset, so only a missing file is certain.
    severity = "warning" if config.path(name).exists() else "error"
    return option_finding(
        "config-file", f"Cannot read {name}", str(error), "config", fixes, severity
    )
