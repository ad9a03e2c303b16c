"""Defines what every reader of metrics gives."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple, Protocol, cast

_DEEPEST = 8


class Point(NamedTuple):
    step: float
    values: dict[str, float]
    time: float = math.nan  # where the source says
    offset: float = math.nan  # of its line, where the source is the log


def numbers(record: dict[Any, Any], prefix: str = "") -> Iterator[tuple[str, float]]:
    """Nested keys are joined by slashes."""
    for key, value in record.items():
        if isinstance(value, float) or (type(value) is int and value.bit_length() < 1000):
            yield f"{prefix}{key}", float(value)
        elif isinstance(value, dict) and prefix.count("/") < _DEEPEST:
            yield from numbers(cast(dict[Any, Any], value), f"{prefix}{key}/")


class ConsoleReader(Protocol):
    """Reads one framework's printed metrics from blocks of complete lines, given in order."""

    def read(self, data: bytes, offset: int) -> Iterator[Point]: ...


def floats(pairs: list[tuple[bytes, bytes]]) -> dict[str, float]:
    values: dict[str, float] = {}
    for name, text in pairs:
        with suppress(ValueError):
            values[name.decode(errors="replace")] = float(text)
    return values
