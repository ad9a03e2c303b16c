"""Parses a user's YAML, JSON or TOML, within the limits on a config's size."""

import json
from typing import Any

import rtoml

from ...resources.probes.config_size import LARGEST_FILE, OverLimit, content_size, yaml_size
from ...triage.core.errors import UserError

_LONG_YAML = 1 << 14


class UnreadableConfig(UserError):
    """Says why a config cannot be read."""


class IndentedWithTabs(UnreadableConfig):
    """Says in which line a YAML file has a tab where only spaces may be."""

    def __init__(self, line: int) -> None:
        super().__init__(f"It is invalid: line {line} is indented with a tab.")
        self.line = line


def parse_document(text: str, ending: str = ".yaml") -> Any:
    """Returns what a file with this ending holds, or raises UnreadableConfig."""
    if len(text) > LARGEST_FILE:
        raise UnreadableConfig("It is larger than 1 MiB.")
    try:
        if ending.lower() not in {".json", ".toml"}:
            return _parse_yaml(text)
        content = json.loads(text) if ending.lower() == ".json" else rtoml.loads(text)
        content_size(content)
    except OverLimit as error:
        raise UnreadableConfig(str(error)) from None
    except RecursionError:
        raise UnreadableConfig("It is nested too deeply.") from None
    except ValueError as error:
        raise _invalid(error) from None
    return content


def _parse_yaml(text: str) -> Any:
    import yaml  # slow to load

    # The frameworks' parser refuses a few more texts than the one in C, but is ten times as slow.
    is_long = len(text) > _LONG_YAML
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader) if is_long else yaml.SafeLoader
    try:
        yaml_size(text)
        return yaml.load(text, loader)
    except yaml.YAMLError as error:
        if isinstance(error, yaml.MarkedYAMLError) and (mark := error.problem_mark):
            before = text[mark.index - mark.column : mark.index + 1]
            if before.lstrip(" ") == "\t":
                raise IndentedWithTabs(mark.line + 1) from None
        raise _invalid(error) from None
    except (LookupError, AttributeError, TypeError, OverflowError):  # as from `!!bool maybe`
        raise UnreadableConfig("It is invalid: a value does not fit its type.") from None


def _invalid(error: Exception) -> UnreadableConfig:
    return UnreadableConfig(f"It is invalid: {' '.join(str(error).split())[:300]}.")
