"""Reads a config file and the `key=value` after it, as LLaMA-Factory does through OmegaConf."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ....triage.core.findings import Finding, Fix
from ...host.documents import UnreadableConfig, parse_document
from ...options.config import Config
from ...options.config_files import ConfigFile
from ...options.option_findings import option_finding
from ...options.rules import manual_fix
from ...options.values import guessed
from ...settings import UNKNOWN_START
from ...settings.syntax import Flags
from .commands import unquoted

CONFIG = "config"
ENDINGS = (".yaml", ".yml", ".json")

# PyYAML takes these for text, and OmegaConf for numbers.
_EXPONENT = re.compile(r"[-+]?\d+(?:\.\d*)?[eE][-+]?\d+")
_YAML_WORDS = {"yes": True, "on": True, "no": False, "off": False, "": None, "~": None}
_SAME = "That is how it must be written."


def read_file(config: Config, file: ConfigFile) -> None:
    for key, value in file.content.items():
        is_number = (
            isinstance(value, str)
            and _EXPONENT.fullmatch(value)
            and not config.schema.is_before(0, 9, 4)
            and not re.search(rf"['\"]{re.escape(value)}['\"]", file.text)
        )
        config.file_values[str(key)] = float(value) if is_number else value


def read_overrides(config: Config) -> None:
    for item in config.syntax.split(config.words):
        if not item.name:
            if UNKNOWN_START not in item.words[0]:
                config.problems.append(_stray(item.words[0]))
            continue
        name, text = config.syntax.key(item.name), item.value or ""
        if item.words[0].startswith("--"):
            config.given[name] = True if text == Flags.BARE else guessed(text)
            config.problems.append(_flag_after_file(name, config.syntax.quote(text)))
        elif "." in name:  # a key inside a mapping, such as `lr_scheduler_kwargs.min_lr`
            config.given.setdefault(name.partition(".")[0], {})
        else:
            config.given[name] = _value(text)


def _value(text: str) -> Any:
    if text.startswith(("[", "{")):
        with suppress(UnreadableConfig):
            return parse_document(text)
    if unquoted(text) != text:
        return unquoted(text)
    return _YAML_WORDS.get(text.lower(), guessed(text))


def _stray(word: str) -> Finding:
    fix = manual_fix("Remove it, or write it as key=value", "There must be no blank around `=`.")
    title, explanation = f"{word[:80]!r} belongs to no option", "It would be taken for a key."
    return option_finding("stray-argument", title, explanation, word, [fix])


def _flag_after_file(name: str, text: str) -> Finding:
    # Removing the flag and adding the option again writes it as key=value.
    fix = Fix(f"Write {name}=VALUE", _SAME, "safe", {f"--{name}": None, name: text})
    explanation = "After a config file, LLaMA-Factory takes only `key=value`."
    return option_finding("file-usage", f"--{name} is not read", explanation, name, [fix])


def usage_findings(config: Config, file: str | None) -> Iterator[Finding]:
    """Reports a config file that is named in a way which LLaMA-Factory does not take."""
    if file is None:
        if named := config.syntax.read(config.words, CONFIG):
            changes = {f"--{CONFIG}": None, CONFIG: named}
            fix = Fix(f"Put {named} first", _SAME, "safe", changes)
            explanation = "The file must be the first argument, without a flag."
            yield option_finding("file-usage", "--config is not read", explanation, CONFIG, [fix])
    elif not file.endswith(ENDINGS) and UNKNOWN_START not in file:
        fixes = [manual_fix("Rename the file", "Its name must end in `.yaml`, `.yml` or `.json`.")]
        title = f"{file[:80]} is not read as a config file"
        yield option_finding("file-usage", title, "It is taken for a flag's value.", CONFIG, fixes)
    elif config.words and config.schema.is_before(0, 9, 3):
        fixes = [manual_fix("Move the options into the file", "Or upgrade to 0.9.3 or newer.")]
        title = f"This version takes no options beside {file}"
        yield option_finding("file-usage", title, "It then ignores the file.", CONFIG, fixes)


def is_enabled(config: Config, variable: str) -> bool:
    return (config.variable(variable) or "").lower() in {"true", "y", "1"}
