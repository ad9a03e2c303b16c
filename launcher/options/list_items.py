"""Makes options of the values inside lists of mappings, such as `callbacks.0.monitor`."""

import re
from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any, cast

from .config_files import leaves

ITEM_NAME = re.compile(r"(.+?)\.(\d+)\.(.+)")


def item_values(values: Mapping[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in values.items():
        for at, item in enumerate(cast(list[Any], value) if isinstance(value, list) else ()):
            if isinstance(item, dict) and item:
                found.update(leaves(item, f"{name}.{at}"))
    return found


def with_item_value(items: list[Any], at: int, name: str, value: Any) -> list[Any]:
    """Returns a copy of the list in which one item's key has the value. None removes the key."""
    items = deepcopy(items)
    for section, key in list(_places(items[at], name)):
        if value is None:
            del section[key]
        else:
            section[key] = value
    return items


def _places(node: Any, name: str) -> Iterator[tuple[dict[Any, Any], Any]]:
    """Yields each mapping and key with the dotted name. A key may hold dots, or be no text."""
    section = cast(dict[Any, Any], node) if isinstance(node, dict) else {}
    for key, inner in section.items():
        if name == str(key):
            yield section, key
        elif name.startswith(f"{key}."):
            yield from _places(inner, name.removeprefix(f"{key}."))
