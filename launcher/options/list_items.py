"""Makes options of the values inside lists of mappings, such as `callbacks.0.monitor`."""

import re
from collections.abc import Mapping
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


def with_item_value(items: list[Any], at: int, key: str, value: Any) -> list[Any]:
    """Returns a copy of the list in which one item's key has the value. None removes the key."""
    items = deepcopy(items)
    *sections, leaf = key.split(".")
    node = items[at]
    for section in sections:
        node = node.setdefault(section, {})
    if value is None:
        node.pop(leaf, None)
    else:
        node[leaf] = value
    return items
