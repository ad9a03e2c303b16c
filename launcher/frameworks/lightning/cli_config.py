"""Reads LightningCLI's config files as jsonargparse does."""

import re

from ....triage.core.findings import Finding, Fix
from ...host.near_paths import nearest_path
from ...options.config import Config
from ...options.config_files import ConfigFile, UnreadableConfig, leaves
from ...options.option_findings import option_finding
from ...options.values import guessed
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
