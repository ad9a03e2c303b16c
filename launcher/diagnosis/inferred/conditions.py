"""Finds a value for one option with which the condition that raised no longer holds."""

import ast
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import pairwise
from typing import Any

from ....triage.core.findings import Fix
from ....triage.core.roles import Role
from ...options.comparisons import COMPARISONS
from ...options.config import Unknown
from ...settings.syntax import Flags
from .crash import Crash, Place

_ARITHMETIC: dict[type[ast.AST], Callable[[Any, Any], Any]] = {
    ast.Add: lambda left, right: left + right,
    ast.Sub: lambda left, right: left - right,
    ast.Mult: lambda left, right: left * right,
    ast.Div: lambda left, right: left / right,
    ast.FloorDiv: lambda left, right: left // right,
    ast.Mod: lambda left, right: left % right,
    ast.BitAnd: lambda left, right: left & right,
}
_FARTHEST = 256  # of the integers that are tried on each side of a value
_DEEPEST = 30
_LONGEST_QUOTE = 120


def condition_fixes(crash: Crash) -> Iterator[Fix]:
    place = crash.raising_place
    if not place or not (tests := _tests_that_led_to(place)):
        return
    condition = _Condition(crash, place, tests)
    if condition.is_avoided_by({}):
        return  # the program's values are not those of the settings
    quoted = ast.unparse(tests[0])[:_LONGEST_QUOTE]
    detail = f"The code stops if `{quoted}`, and with this value it goes on."
    for name in _in_order_of_blame(crash, condition.options):
        for value in _candidates(crash, name, condition):
            if condition.is_avoided_by({name: value}):
                yield crash.setting(name, value, detail)
                break


def _tests_that_led_to(place: Place) -> list[ast.expr]:
    """Returns what was true when a `raise` or an `assert` was reached, innermost first."""
    match place.nodes[-1]:
        case ast.Assert(test=test):
            tests: list[ast.expr] = [ast.UnaryOp(ast.Not(), test)]
        case ast.Raise() | ast.If(body=[ast.Raise()]):
            tests = []
        case _:
            return []
    for outer, inner in reversed(list(pairwise(place.nodes))):
        if isinstance(outer, ast.If):
            tests.append(outer.test if inner in outer.body else ast.UnaryOp(ast.Not(), outer.test))
        elif not isinstance(outer, ast.With):
            break
    return tests


class _Condition:
    """Evaluates tests on the options' values. It runs none of the program's code."""

    def __init__(self, crash: Crash, place: Place, tests: list[ast.expr]) -> None:
        self._crash, self._tests, self._locals = crash, tests, _assignments(place)
        self._changes: Mapping[str, Any] = {}
        parts = [part for test in tests for part in ast.walk(test)]
        named = (self._locals.get(part.id) for part in parts if isinstance(part, ast.Name))
        self.options = crash.options_read_by([*tests, *filter(None, named)])
        self.constants = [part.value for part in parts if isinstance(part, ast.Constant)]

    def is_avoided_by(self, changes: Mapping[str, Any]) -> bool:
        self._changes = changes
        return any(self._truth(test, 0) is False for test in self._tests)

    def _truth(self, node: ast.expr, depth: int) -> bool | None:
        """Returns None where that depends on something other than options."""
        match node:
            case ast.BoolOp(op=kind, values=values):
                deciding = isinstance(kind, ast.Or)
                truths = [self._truth(value, depth + 1) for value in values]
                if deciding in truths:
                    return deciding
                return None if None in truths else not deciding
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                truth = self._truth(operand, depth + 1)
                return None if truth is None else not truth
            case _:
                with suppress(Unknown, TypeError, ArithmeticError, KeyError):
                    return bool(self._value(node, depth))
                return None

    def _value(self, node: ast.expr, depth: int) -> Any:
        if depth > _DEEPEST:
            raise Unknown
        depth += 1
        match node:
            case ast.Constant(value=value):
                return value
            case ast.Tuple(elts=items) | ast.List(elts=items) | ast.Set(elts=items):
                return [self._value(item, depth) for item in items]
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return -self._number(operand, depth)
            case ast.BinOp(left=left, op=kind, right=right):
                operands = self._number(left, depth), self._number(right, depth)
                return _ARITHMETIC[type(kind)](*operands)
            case ast.Compare(left=left, ops=kinds, comparators=others):
                values = [self._value(part, depth) for part in (left, *others)]
                pairs = zip(kinds, pairwise(values), strict=True)
                return all(COMPARISONS[type(kind)](*pair) for kind, pair in pairs)
            case ast.Name(id=name) if name in self._locals:
                return self._value(self._locals[name], depth)
            case _:
                return self._option_value(node)

    def _number(self, node: ast.expr, depth: int) -> float:
        if not isinstance(value := self._value(node, depth), int | float):
            raise Unknown
        return value

    def _option_value(self, node: ast.expr) -> Any:
        if not (name := self._crash.option_read_by(node)):
            raise Unknown
        value = self._changes[name] if name in self._changes else self._crash.config.get(name)
        return True if value == Flags.BARE else value


def _assignments(place: Place) -> dict[str, ast.expr]:
    """Returns the last value that each plain name got before the line, in the blocks around it."""
    found: dict[str, ast.expr] = {}
    for block in (place.tree, *place.nodes):
        for statement in ast.iter_child_nodes(block):
            match statement:
                case ast.Assign(targets=[ast.Name(id=name)], value=value, lineno=line):
                    if line < place.nodes[-1].lineno:
                        found[name] = value
                case _:
                    pass
    return found


def _in_order_of_blame(crash: Crash, names: list[str]) -> list[str]:
    """What the user set comes first, apart from how long and where the run is meant to go."""
    config = crash.config
    intended = {config.name(Role.TOTAL_STEPS), config.name(Role.ON_CPU)}
    return sorted(
        filter(crash.may_change, names),
        key=lambda name: (
            name in intended,
            not config.is_set(name),
            not config.is_given(name),
            not crash.says(name.rpartition(".")[2]),
        ),
    )


def _candidates(crash: Crash, name: str, condition: _Condition) -> list[Any]:
    """Returns the values to try, the likeliest to be meant first."""
    value, usual = crash.config.maybe(name), crash.usual_value(name)
    usuals = [usual] if crash.config.is_set(name) and name in crash.config.schema.defaults else []
    if isinstance(value, bool) or value == Flags.BARE:
        return [not value]
    others = [*condition.constants, *map(crash.config.maybe, condition.options)]
    if isinstance(value, int):
        limits = [other + step for other in others if type(other) is int for step in (-1, 0, 1)]
        near = {*range(value - _FARTHEST, value + _FARTHEST), *limits}
        nearest = sorted((item for item in near if item > 0), key=lambda item: abs(item - value))
        return [*usuals, *nearest, 0] if value <= 0 else [*nearest, *usuals, 0]
    if isinstance(value, float):
        scaled = [-value, *(value / factor for factor in (10, 100, 1000))]
        return [*usuals, *scaled, *(other for other in others if type(other) in {int, float})]
    option = crash.options.described(name)
    texts = [other for other in condition.constants if isinstance(other, str)]
    return [*usuals, *texts, *option.choices]
