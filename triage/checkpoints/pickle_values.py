"""Defines inert stand-ins for what a pickle would build. They are compared by identity alone."""

from dataclasses import dataclass, field
from typing import cast

BULK = object()  # data that was skipped
STORAGE = "storage"


@dataclass(slots=True, eq=False, repr=False)
class Imported:
    name: str


@dataclass(slots=True, eq=False, repr=False)
class Made:
    """Holds a container, a reference to a storage, or what a call would return."""

    maker: str  # "list", "dict", "set", STORAGE, the imported name, or "" if that is not known
    arguments: tuple[object, ...] = ()
    items: list[object] = field(default_factory=list[object])
    is_keyed: bool = False  # the items are then keys and values in turn
    state: object = None


def as_tuple(value: object) -> tuple[object, ...]:
    return cast("tuple[object, ...]", value) if isinstance(value, tuple) else ()


def part(values: tuple[object, ...], index: int) -> object:
    return values[index] if index < len(values) else None


def name_of(value: object) -> str:
    return value.name if isinstance(value, Imported) else ""
