"""Reads a YAML, JSON or TOML config file, for every framework alike."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from stat import S_ISREG
from typing import Any, cast

import rtoml

from ...triage.core.errors import UserError

ENDINGS = (".yaml", ".yml", ".json", ".toml")
_LARGEST_FILE = 1 << 20
_MOST_VALUES = 100_000  # YAML's aliases can make a small file expand without bound


class UnreadableConfig(UserError):
    """Says why a config file cannot be read."""


class NotAConfig(UnreadableConfig):
    """Says that a file is too large or of the wrong shape, as a data file would be."""


class IndentedWithTabs(UnreadableConfig):
    """Says in which line a YAML file has a tab where only spaces may be."""

    def __init__(self, line: int) -> None:
        super().__init__(f"It is invalid: line {line} is indented with a tab.")
        self.line = line


@dataclass(frozen=True, eq=False)
class ConfigFile:
    """Holds a file's content. An unchanged file gives the same object each time."""

    name: str  # as the command writes it
    path: Path
    text: str
    content: Mapping[Any, Any]


def read_config_file(folder: str, name: str) -> ConfigFile:
    """Returns the file that a command in this folder names, or raises UnreadableConfig."""
    path = Path(folder, name).absolute()
    try:
        stat = path.stat()
        if not S_ISREG(stat.st_mode) or stat.st_size > _LARGEST_FILE:
            raise NotAConfig("It is not a plain file of at most 1 MiB.")
        return _read(name, path, stat.st_mtime_ns, stat.st_size)
    except OSError as error:
        raise UnreadableConfig(f"{error.strerror}.") from None
    except ValueError as error:
        raise UnreadableConfig(f"{error}.") from None


@lru_cache(maxsize=32)
def _read(name: str, path: Path, _changed: int, _size: int) -> ConfigFile:
    text = path.read_text(encoding="utf-8-sig")
    return ConfigFile(name, path, text, parse_config(text, path.suffix))


def parse_config(text: str, ending: str) -> Mapping[Any, Any]:
    """Returns the mapping that a file with this ending holds, or raises UnreadableConfig."""
    import yaml  # slow to load

    parsers: dict[str, Callable[[str], Any]] = {".json": json.loads, ".toml": rtoml.loads}
    try:
        content = parsers.get(ending, yaml.safe_load)(text)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        if isinstance(error, yaml.MarkedYAMLError) and (mark := error.problem_mark):
            before = text[mark.index - mark.column : mark.index + 1]
            if before.lstrip(" ") == "\t":
                raise IndentedWithTabs(mark.line + 1) from None
        raise UnreadableConfig(f"It is invalid: {' '.join(str(error).split())[:300]}.") from None
    if content is None:
        return {}
    if not isinstance(content, dict):
        raise NotAConfig("It does not map options to values.")
    _require_small(content)
    return cast(dict[Any, Any], content)


def _require_small(content: Any) -> None:
    pending, seen = [content], 0
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            item = list(cast(dict[Any, Any], item).values())
        if isinstance(item, list):
            pending += cast(list[Any], item)
            seen += len(cast(list[Any], item))
        if seen > _MOST_VALUES:
            raise UnreadableConfig(f"It holds over {_MOST_VALUES:,} values.")


def leaves(
    value: Any, name: str = "", is_option: Callable[[str], bool] | None = None
) -> Iterator[tuple[str, Any]]:
    """Yields each value by its dotted name. `is_option` names the mappings that are one value."""
    is_section = isinstance(value, Mapping) and not (name and is_option and is_option(name))
    if is_section and (value or not name):
        for key, inner in cast(Mapping[Any, Any], value).items():
            yield from leaves(inner, f"{name}.{key}" if name else str(key), is_option)
    else:
        yield name, value
