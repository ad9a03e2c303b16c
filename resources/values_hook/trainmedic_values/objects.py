"""Looks into objects without running any of their code.

Even `isinstance`, `==` and a dict's look-up can call a user's methods, so none of them is used on
a user's object.
"""

from __future__ import annotations

from collections import namedtuple
from itertools import islice
from types import GetSetDescriptorType, MemberDescriptorType
from typing import Any

MISSING: Any = object()

_MOST_SEARCHED = 2000
_OF_TYPE = vars(type)
_TUPLE_FIELD = type(vars(namedtuple("Pair", "first"))["first"])  # pyright: ignore
# The attribute in which each of these containers holds its items.
_CONTENTS = {
    ("collections", "UserDict"): "data",
    ("collections", "UserList"): "data",
    ("omegaconf", "BaseContainer"): "_content",
    ("tensordict", "TensorDict"): "_tensordict",
}


def class_of(value: Any) -> Any:
    return type(value)  # pyright: ignore[reportUnknownVariableType]


def is_a(value: Any, built_in: Any) -> bool:
    return issubclass(class_of(value), built_in)


def class_name(cls: Any) -> str:
    return str.__str__(_OF_TYPE["__name__"].__get__(cls))


def package_of(cls: Any) -> str:
    module = _OF_TYPE["__dict__"].__get__(cls).get("__module__")
    return module.partition(".")[0] if class_of(module) is str else ""


def lineage(value: Any) -> list[tuple[str, str]]:
    """Returns the package and the name of each class that the value is an instance of."""
    return [(package_of(cls), class_name(cls)) for cls in _bases(class_of(value))]


def class_attribute(cls: Any, name: str) -> Any:
    for base in _bases(cls):
        found = _OF_TYPE["__dict__"].__get__(base).get(name, MISSING)
        if found is not MISSING:
            return found
    return MISSING


def entries(mapping: Any, most: int = _MOST_SEARCHED) -> list[tuple[Any, Any]]:
    """Returns a dict's first keys and values."""
    items: Any = dict.items  # pyright: ignore
    return list(islice(items(mapping), most))


def entry(mapping: Any, key: str | int) -> Any:
    if is_a(mapping, dict):
        for candidate, value in entries(mapping):
            if class_of(candidate) is class_of(key) and candidate == key:
                return value
    return MISSING


def stored(value: Any, name: str) -> Any:
    """Returns what the object or its class stores under the name, unless code computes it."""
    if is_a(value, type):
        return _unless_computed(class_attribute(value, name))
    declared = class_attribute(class_of(value), name)
    if class_of(declared) is MemberDescriptorType or class_of(declared) is _TUPLE_FIELD:
        try:
            return declared.__get__(value)
        except (AttributeError, TypeError):  # an empty slot, or another class's
            return MISSING
    if class_attribute(class_of(declared), "__set__") is not MISSING:
        return MISSING
    own = entry(_own_attributes(value), name)
    return _unless_computed(declared) if own is MISSING else own


def contents(value: Any) -> Any:
    """Returns the dict or the list that holds a known container's items, or else the value."""
    name = next((_CONTENTS[cls] for cls in lineage(value) if cls in _CONTENTS), None)
    inner = stored(value, name) if name else value
    return inner if is_a(inner, (dict, list)) else value


def attribute(value: Any, name: str) -> Any:
    """Returns `value.name`, or MISSING."""
    classes = lineage(value)
    if ("omegaconf", "DictConfig") in classes:
        return item(value, name)
    found = stored(value, name)
    if found is MISSING and ("torch", "Module") in classes:
        for registry in ("_parameters", "_buffers", "_modules"):
            if found is MISSING:
                found = entry(stored(value, registry), name)
    if found is MISSING and ("transformers", "BatchEncoding") in classes:
        return item(value, name)
    return found


def item(value: Any, key: str | int) -> Any:
    """Returns `value[key]`, or MISSING."""
    if isinstance(key, str) and ("verl", "BaseConfig") in lineage(value):
        return stored(value, key)
    inner = contents(value)
    sequences: Any = (list, tuple)
    for sequence in sequences:
        if is_a(inner, sequence) and isinstance(key, int):
            size = sequence.__len__(inner)
            return _unwrapped(sequence.__getitem__(inner, key)) if -size <= key < size else MISSING
    return _unwrapped(entry(inner, key))


def _unwrapped(value: Any) -> Any:
    """Returns what an OmegaConf node holds. Resolving an interpolation would run code."""
    classes = lineage(value)
    if ("omegaconf", "Node") not in classes:
        return value
    held = stored(value, "_val" if ("omegaconf", "ValueNode") in classes else "_content")
    if class_of(held) is str and ("${" in held or held == "???"):
        return MISSING
    return value if is_a(held, (dict, list)) else held


def _bases(cls: Any) -> tuple[Any, ...]:
    return _OF_TYPE["__mro__"].__get__(cls)


def _own_attributes(value: Any) -> Any:
    getter = class_attribute(class_of(value), "__dict__")
    is_plain = is_a(getter, (GetSetDescriptorType, MemberDescriptorType))
    # A proxy that is written in C may forward its `__dict__`, but has no room for one.
    has_room = _OF_TYPE["__dictoffset__"].__get__(class_of(value))
    return getter.__get__(value) if is_plain and has_room else MISSING


def _unless_computed(declared: Any) -> Any:
    is_computed = class_attribute(class_of(declared), "__get__") is not MISSING
    return MISSING if is_computed else declared
