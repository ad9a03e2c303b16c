"""Finds the names that a function uses, such as `self.config.n` and `batch['mask']`.

It reads the bytecode, which is always there and is what ran, unlike the source.
"""

from __future__ import annotations

import dis
from functools import lru_cache
from itertools import islice
from types import CodeType
from typing import Any, NamedTuple

from .objects import MISSING, attribute, class_of, item

_MOST_INSTRUCTIONS = 20_000
_MOST_STEPS = 8
_LONGEST_KEY = 80
_LOADS = ("LOAD_FAST", "LOAD_DEREF", "LOAD_GLOBAL", "LOAD_NAME", "STORE_FAST_LOAD_FAST")
_CONSTANTS = {"LOAD_CONST", "LOAD_SMALL_INT"}
_ATTRIBUTES = {"LOAD_ATTR", "LOAD_METHOD"}
_IGNORED = {"EXTENDED_ARG", "PUSH_NULL", "NOP"}


class Step(NamedTuple):
    key: Any  # an attribute's name, or a subscript
    is_attribute: bool

    def taken_from(self, value: Any) -> Any:
        if value is MISSING:
            return MISSING
        return attribute(value, self.key) if self.is_attribute else item(value, self.key)


class Reference(NamedTuple):
    root: str
    steps: tuple[Step, ...] = ()

    def then(self, step: Step) -> Reference:
        return Reference(self.root, (*self.steps, step))

    @property
    def name(self) -> str:
        steps = (f".{key}" if is_attribute else f"[{key!r}]" for key, is_attribute in self.steps)
        return self.root + "".join(steps)


def failing_lines(code: CodeType, offset: int, line: int) -> range:
    """Returns the lines of the failing expression. Before Python 3.11, only one is known."""
    if offset >= 0 and hasattr(code, "co_positions"):
        first, last, _, _ = next(islice(code.co_positions(), offset // 2, None))
        if first and last and first <= line <= last:
            return range(first, last + 1)
    return range(line, line + 1)


@lru_cache(maxsize=64)
def references(code: CodeType, _path: str) -> list[tuple[int, Reference]]:
    """Returns each use with its line. Equal code may be in two files, hence the path."""
    starts = dict(dis.findlinestarts(code))
    found: list[tuple[int, Reference]] = []
    line = code.co_firstlineno
    current: Reference | None = None
    key: Any = None  # a constant that was loaded right after `current`
    for instruction in islice(dis.get_instructions(code), _MOST_INSTRUCTIONS):
        line = starts.get(instruction.offset) or line
        operation, argument = instruction.opname, instruction.argval
        if operation in _IGNORED:
            continue
        if operation.startswith(_LOADS):
            # From Python 3.13 on, one instruction may name two variables.
            *others, last = argument if class_of(argument) is tuple else (argument,)
            found += [(line, Reference(name)) for name in others]
            current = Reference(last)
        elif current is None or len(current.steps) >= _MOST_STEPS:
            current = None
        elif key is not None:
            current = current.then(Step(key, False)) if _is_subscript(instruction) else None
        elif operation in _ATTRIBUTES:
            current = current.then(Step(argument, True))
        elif operation in _CONSTANTS and _is_key(argument):
            key = argument
            if current.steps[-1:] == (Step("get", True),):
                owner = Reference(current.root, current.steps[:-1])
                found.append((line, owner.then(Step(key, False))))
            continue
        else:
            current = None
        key = None
        if current:
            found.append((line, current))
    return found


def _is_subscript(instruction: dis.Instruction) -> bool:
    is_operator = instruction.opname == "BINARY_OP" and instruction.argrepr == "[]"
    return is_operator or instruction.opname == "BINARY_SUBSCR"


def _is_key(constant: Any) -> bool:
    is_short_text = class_of(constant) is str and len(constant) <= _LONGEST_KEY
    return is_short_text or (class_of(constant) is int and abs(constant) < 1 << 32)
