"""Finds a value for one option with which the program gets past the condition that raised."""

import ast
import re
from collections.abc import Iterator
from typing import Any

from ....triage.core.findings import Fix
from ....triage.core.near_misses import closest
from ....triage.core.roles import Role
from ..source.failure import Failure
from ..source.guards import Guard, guards_beside
from ..source.operands import operands_of
from ..source.syntax import code
from ..source.terms import UNKNOWN, Term
from .crash import Crash, safety_of

_FARTHEST = 256  # of the integers that are tried on each side of a value
_DOUBLINGS = 20
_MOST_OPTIONS = 8
_MOST_GUARDS = 40
_SIMILARITY = 0.7
# Such a switch gets past the test and leaves the problem.
_SILENCES = re.compile(r"(?i)(?:^|[._-])(?:ignore|suppress|strict|(?:skip|no|disable)\w*_check)")
_HARDWARE = (Role.GPU_COUNT, Role.NODE_COUNT)


def condition_fixes(crash: Crash) -> Iterator[Fix]:
    if not (failure := crash.failure) or not (guard := failure.guard):
        return
    escape = failure.escape(guard)
    if escape.truth({}):
        return  # the program's values are not those of the settings
    own = [failure.tracer.term(*test) for test in guard.needed]
    named = _named_values(failure, guard)
    others = _other_guards(failure, guard)
    for name in _in_order_of_blame(crash, escape.options, own)[:_MOST_OPTIONS]:
        value = failure.tracer.option_value(name)
        for candidate in _candidates(crash, name, value, named):
            change = {name: candidate}
            if escape.truth(change) and all(_allows(other, change) for other in others):
                is_met = any(term.truth(change) for term in own)
                detail = _detail(guard, is_met=is_met)
                yield crash.setting(name, candidate, detail, safety_of(name))
                break


def _detail(guard: Guard, *, is_met: bool) -> str:
    if is_met:
        return f"The code needs `{code(guard.condition)}`, and with this value that holds."
    return f"With this value, the code does not come to its test of `{code(guard.condition)}`."


def _other_guards(failure: Failure, guard: Guard) -> list[Term]:
    """Returns the function's other guards that the settings do not already fail."""
    point = failure.place.point if failure.place else guard.start
    guards = list(guards_beside(point))[:_MOST_GUARDS]
    return [term for term in map(failure.escape, guards) if term.truth({}) is not False]


def _allows(escape: Term, change: dict[str, Any]) -> bool:
    return escape.reads.isdisjoint(change) or escape.truth(change) is not False


def _named_values(failure: Failure, guard: Guard) -> list[Any]:
    """Returns the condition's constants, and the values of its operands and of their options."""
    tests, tracer = [*guard.needed, *guard.outer], failure.tracer
    parts = [(part, test.point) for test in tests for part in ast.walk(test.node)]
    values = [part.value for part, _ in parts if isinstance(part, ast.Constant)]
    values += [tracer.value(part, point) for part, point in parts if isinstance(part, ast.BinOp)]
    for operand in operands_of(tests, tracer):
        value = operand.term.maybe()
        values += list(value) if type(value) in {list, tuple, dict} else [value]
        values += map(tracer.option_value, operand.term.options)
    return [value for value in values if isinstance(value, str | int | float)]


def _in_order_of_blame(crash: Crash, names: tuple[str, ...], own: list[Term]) -> list[str]:
    """What the user set comes first, apart from how long and where the run is meant to go."""
    config = crash.config
    intended = set(map(config.name, (Role.TOTAL_STEPS, Role.ON_CPU, *_HARDWARE)))
    return sorted(
        (name for name in names if crash.may_change(name) and not _SILENCES.search(name)),
        key=lambda name: (
            name in intended,
            not config.is_set(name),
            all(name not in term.options for term in own),
            not config.is_given(name),
            not crash.says(name.rpartition(".")[2]),
        ),
    )


def _candidates(crash: Crash, name: str, value: Any, named: list[Any]) -> list[Any]:
    """Returns the values to try, the likeliest to be meant first."""
    config, usual = crash.config, crash.usual_value(name)
    has_usual = config.is_set(name) and name in config.schema.defaults and "${" not in str(usual)
    usuals = [usual] if has_usual else []
    if value is UNKNOWN:
        return []
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int):
        nearest = _nearest_integers(value, [other for other in named if type(other) is int])
        if name in map(config.name, _HARDWARE):  # a fix cannot add a GPU
            return [item for item in nearest if item < value]
        return [*usuals, *nearest, 0] if value <= 0 else [*nearest, *usuals, 0]
    if isinstance(value, float):
        scaled = [-value, *(value / factor for factor in (10, 100, 1000))]
        return [*usuals, *scaled, *(other for other in named if type(other) in {int, float})]
    texts = [other for other in named if isinstance(other, str) and other != value]
    texts += crash.options.described(name).choices
    meant = closest(value, texts, _SIMILARITY) if isinstance(value, str) else None
    return [*([meant] if meant else []), *usuals, *texts]


def _nearest_integers(value: int, others: list[int]) -> list[int]:
    """Returns its neighbours, and the limits, quotients and multiples that the others suggest."""
    found = set(range(value - _FARTHEST, value + _FARTHEST))
    found |= {item for power in range(_DOUBLINGS) for item in (value << power, value >> power)}
    for other in (item for item in others if item > 0):
        below = value // other * other
        bounds = {other, *(other // third for third in others if third > 0)}
        bounds |= {abs(other - third) for third in others}
        found |= {below, below + other, *(item + step for item in bounds for step in (-1, 0, 1))}
    return sorted((item for item in found if item > 0), key=lambda item: (abs(item - value), item))
