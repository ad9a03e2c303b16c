"""Reads a YAML, JSON or TOML config file, for every framework alike."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from stat import S_ISREG
from typing import Any, cast

from ...resources.probes.config_size import LARGEST_FILE
from ..host.documents import IndentedWithTabs as IndentedWithTabs
from ..host.documents import UnreadableConfig as UnreadableConfig
from ..host.documents import parse_document

ENDINGS = (".yaml", ".yml", ".json", ".toml")


class NotAConfig(UnreadableConfig):
    """Says that a file is too large or of the wrong shape, as a data file would be."""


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
        if not S_ISREG(stat.st_mode) or stat.st_size > LARGEST_FILE:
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
    content = parse_document(text, ending)
    if content is None:
        return {}
    if not isinstance(content, dict):
        raise NotAConfig("It does not map options to values.")
    return cast(dict[Any, Any], content)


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
