"""Reduces a value to its type, number, length, keys and shape. It keeps no text but keys."""

from __future__ import annotations

import re
from collections import deque
from typing import Any

from .arrays import ArrayReader
from .objects import class_name, class_of, contents, entries, is_a, item, lineage, stored

_MOST_KEYS = 48
_MOST_ENTRIES_WITH_KEYS = 1000  # a larger dict is a vocabulary or a cache
_MOST_BITS = 128
_LONGEST_TYPE = 80
_NAME_LIKE = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_./@-]{0,79}")
_MASK_NAME = re.compile(r"(?i)mask\w*\W*$")
_SIZED: Any = (str, bytes, bytearray, list, tuple, set, frozenset, dict, deque, range)


def summary(name: str, value: Any, arrays: ArrayReader) -> dict[str, Any]:
    facts: dict[str, Any] = {"name": name, "type": class_name(class_of(value))[:_LONGEST_TYPE]}
    try:
        facts.update(arrays.facts(value, bool(_MASK_NAME.search(name))) or _plain_facts(value))
    except Exception:  # a half-built object still has its type
        return facts
    return {field: fact for field, fact in facts.items() if fact is not None}


def listed_keys(mapping: Any) -> list[str]:
    """Returns a dict's first keys if they are names, and none if it is keyed by data."""
    if dict.__len__(mapping) > _MOST_ENTRIES_WITH_KEYS:  # pyright: ignore
        return []
    keys = [key for key, _ in entries(mapping) if class_of(key) is str]
    return keys[:_MOST_KEYS] if all(map(_NAME_LIKE.fullmatch, keys)) else []


def _plain_facts(value: Any) -> dict[str, Any]:
    if class_of(value) is bool:
        return {"number": value}
    if is_a(value, int):
        return {"number": int.__int__(value)} if int.bit_length(value) <= _MOST_BITS else {}
    if is_a(value, float):
        return {"number": float.__float__(value)}
    inner = contents(value)
    length = next((cls.__len__(inner) for cls in _SIZED if is_a(inner, cls)), None)
    facts: dict[str, Any] = {"length": length}
    if length is not None and is_a(inner, dict):
        keys = listed_keys(inner)
        facts.update(keys=keys if keys or not length else None, unlisted_keys=length - len(keys))
    classes = lineage(value)
    if ("tensordict", "TensorDict") in classes:
        facts["length"] = _batch_length(value)
    elif ("verl", "DataProto") in classes:
        facts["length"] = _batch_length(stored(value, "batch"))
    return facts


def _batch_length(tensor_dict: Any) -> int | None:
    """A TensorDict's `len` is the first size of its batch."""
    sizes = stored(tensor_dict, "_batch_size")
    first = item(sizes, 0)
    return first if class_of(first) is int else None
