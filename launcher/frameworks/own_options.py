"""Tells a form which options come from the user's own script and config files."""

import re
from typing import NamedTuple

from ..host.small_files import read_small
from ..options.config import Config
from ..options.schema import Schema
from . import framework_of
from .hf_trainer.launched import LaunchedTrainer
from .launched import LaunchedFramework

_MOST_SHOWN = 40
_CONFIG = "config"


class FileOptions(NamedTuple):
    copied: frozenset[str] = frozenset()  # a change of these goes into a copy of the file
    without_flag: frozenset[str] = frozenset()  # those of them that no argument can set too


def own_options(config: Config, schema: Schema) -> list[str]:
    """Returns the options that a form shows unasked, beside its framework's main ones."""
    framework = framework_of(config.settings)
    # TrlParser takes this flag out before it parses the rest, so it is never discovered.
    takes_config = isinstance(framework, LaunchedTrainer) and framework.is_own_flag(config, _CONFIG)
    return [*([_CONFIG] if takes_config else []), *_discovered(config, schema)]


def _discovered(config: Config, schema: Schema) -> list[str]:
    """Prefers the options that the user's files name, then those with choices, then outer ones."""
    names = [name for name, field in schema.fields.items() if not field.group]
    named = _words_in_source(config) | config.file_values.keys()
    if schema.version or not isinstance(framework_of(config.settings), LaunchedFramework):
        # Most options are then the framework's, whose form has the main ones.
        own = [name for name in names if name in named]
        return own if len(own) <= _MOST_SHOWN else []

    def rank(name: str) -> tuple[bool, bool, int]:
        return name not in named, not schema.fields[name].choices, name.count(".")

    best = set(sorted(names, key=rank)[:_MOST_SHOWN])
    return [name for name in names if name in best]


def file_options(config: Config, schema: Schema) -> FileOptions:
    """Returns the options that only an edited copy of a config file is certain to change."""
    framework, key = framework_of(config.settings), config.syntax.key
    options = frozenset(name for name, field in schema.fields.items() if field.place == "option")
    if config.files and framework.reads_only_its_file(config.settings.command):
        return FileOptions(options, options)
    if not config.files or framework.arguments_override_files:
        return FileOptions()
    from ..options.config_copies import why_not_copyable  # slow to load

    keys = set(map(key, config.file_values))
    held = frozenset(name for name in options if key(name) in keys)
    without_flag = held.difference(config.schema.fields)
    can_copy = not any(map(why_not_copyable, config.files))
    return FileOptions(held if can_copy else without_flag, without_flag)


def _words_in_source(config: Config) -> set[str]:
    framework = framework_of(config.settings)
    source = framework.source(config.settings) if isinstance(framework, LaunchedFramework) else None
    return set(re.findall(r"\w[\w-]*", read_small(source))) if source else set()
