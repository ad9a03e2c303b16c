"""Picks the discovered options that a form shows unasked: those of the user's own files."""

import re

from ..host.small_files import read_small
from ..options.config import Config
from . import framework_of
from .launched import LaunchedFramework

_MOST_SHOWN = 40


def own_options(config: Config) -> list[str]:
    """Returns all discovered options if they are few, or else those that the user's files name."""
    names = [name for name, field in config.schema.fields.items() if not field.group]
    if len(names) <= _MOST_SHOWN:
        return names
    named = _words_in_source(config) | config.file_values.keys()
    own = [name for name in names if name in named]
    if len(own) > _MOST_SHOWN and config.schema.version:
        return []  # the config is an installed framework's, whose form has the main options
    return own[:_MOST_SHOWN]


def _words_in_source(config: Config) -> set[str]:
    framework = framework_of(config.settings)
    source = framework.source(config.settings) if isinstance(framework, LaunchedFramework) else None
    return set(re.findall(r"\w[\w-]*", read_small(source))) if source else set()
