"""Bounds the work and the memory of a Jinja template. Jinja's own sandbox only bounds its reach.

Each round of a loop, each call and each value that a template builds or prints is counted. What can
build a huge value in one go is judged by its arguments, before it runs.
"""

from collections.abc import (
    Callable,
    Collection,
    Generator,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
    Sized,
)
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from types import FunctionType
from typing import Any, cast

from jinja2 import StrictUndefined, nodes, pass_context
from jinja2.compiler import CodeGenerator, Frame
from jinja2.runtime import Context, LoopContext, Undefined
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace
from jinja2.visitor import NodeTransformer

from .growth import formatted_length, longest_result

_MOST_STEPS = 20_000
_MOST_CHARACTERS = 1_000_000
_MOST_DIGITS = 1000
_HELPER_STEPS = 100  # one of Trainmedic's functions may search the log or the disk
_NODES_PER_STEP = 20
_BUILDS_A_VALUE = (nodes.List, nodes.Tuple, nodes.Dict, nodes.Add, nodes.Getitem)
_JINJAS_OWN = {"_loop_vars", "_block_vars"}
_COUNT, _STEP = "_count", "_step"


class OverLimit(Exception):
    """Says which limit a template is over."""


class _Budget:
    def __init__(self) -> None:
        self._steps = self._characters = 0

    def step(self, steps: int = 1) -> None:
        self._steps += steps
        if self._steps > _MOST_STEPS:
            raise OverLimit(f"a template takes over {_MOST_STEPS:,} steps")

    def spend(self, characters: int) -> None:
        self._characters += max(characters, 0)
        if self._characters > _MOST_CHARACTERS:
            raise OverLimit(f"a template handles over {_MOST_CHARACTERS:,} characters")

    def count(self, value: Any) -> None:
        """Counts all that a value holds, as often as printing it would."""
        self.step()
        if isinstance(value, Undefined):
            return
        if isinstance(value, Namespace):
            value = cast(Any, value)._Namespace__attrs
        if isinstance(value, Mapping):
            value = cast(Mapping[object, object], value).items()
        if isinstance(value, int):
            _require_digits(value.bit_length())
        elif isinstance(value, str | bytes | range):
            self.spend(len(value))
        elif isinstance(value, Collection):
            for item in cast(Collection[object], value):
                self.count(item)


_budget: ContextVar[_Budget] = ContextVar("budget")


@contextmanager
def new_budget() -> Generator[None]:
    """Starts the count for one template or expression."""
    token = _budget.set(_Budget())
    try:
        yield
    finally:
        _budget.reset(token)


def _require_digits(bits: int) -> None:
    if bits > _MOST_DIGITS * 10 // 3:
        raise OverLimit(f"a template computes a number of over {_MOST_DIGITS:,} digits")


def _counted(value: Any) -> Any:
    if isinstance(value, Iterator) and not isinstance(value, LoopContext):
        return _counted_items(cast(Iterator[Any], value))
    _budget.get().count(value)
    return value


def _counted_items(items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        yield _counted(item)


def _bounded_filter(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    # Jinja passes some filters its own state before their subject.
    skipped = int(hasattr(function, "jinja_pass_arg"))

    @wraps(function)
    def bounded(*arguments: Any, **named: Any) -> Any:
        subject, *rest = _admitted(name, arguments[skipped:], named)
        return _counted(function(*arguments[:skipped], subject, *rest, **named))

    return bounded


def _admitted(name: str, values: Sequence[Any], named: Mapping[str, Any]) -> list[Any]:
    """Returns a call's subject and arguments, unless it could build too much from them."""
    if name == "join":  # it must be known how many items there are
        values = [list(cast(Any, item)) if isinstance(item, Iterator) else item for item in values]
    _budget.get().count((*values, *named.values()))
    _budget.get().spend(longest_result(name, values[0], values[1:], named))
    return list(values)


def _bounded_remainder_test(test: Callable[..., bool]) -> Callable[..., bool]:
    """For a text, the `%` in a test such as `odd` fills in a format."""

    def bounded(value: Any, *arguments: Any, **named: Any) -> bool:
        _admit_operator("%", value, [arguments, named])
        return test(value, *arguments, **named)

    return bounded


def _admit_operator(operator: str, left: Any, right: Any) -> None:
    budget = _budget.get()
    budget.count((left, right))
    if isinstance(left, int) and isinstance(right, int):
        if operator == "**" and abs(left) > 1:
            _require_digits((left.bit_length() - 1) * right)
    elif operator == "*" and isinstance(left, Sized) and isinstance(right, int):
        budget.spend(len(left) * right)
    elif operator == "*" and isinstance(right, Sized) and isinstance(left, int):
        budget.spend(len(right) * left)
    elif operator == "%" and isinstance(left, str | bytes):
        budget.spend(formatted_length(left, right))


# Jinja never works out such a filter while it compiles, when there is no budget.
@pass_context
def _count_filter(_context: Context, value: Any) -> Any:
    _budget.get().count(value)
    return value


@pass_context
def _step_filter(_context: Context, steps: int) -> bool:
    _budget.get().step(steps)
    return True


class _Counting(NodeTransformer):
    """Makes a template count each round and macro, and each value that it builds or prints."""

    def visit(self, node: nodes.Node, *_arguments: Any, **_named: Any) -> Any:
        node = self.generic_visit(node)
        if isinstance(node, nodes.For | nodes.Macro | nodes.CallBlock | nodes.Block):
            steps = 1 + sum(1 for _ in node.find_all(nodes.Node)) // _NODES_PER_STEP
            step = _through(_STEP, nodes.Const(steps, lineno=node.lineno))
            node.body.insert(0, nodes.ExprStmt(step, lineno=node.lineno))
            if isinstance(node, nodes.For) and node.test:
                node.test = nodes.And(step, node.test, lineno=node.lineno)
        elif isinstance(node, nodes.Output | nodes.Concat):
            node.nodes = [_through(_COUNT, item) for item in node.nodes]
        elif isinstance(node, nodes.Operand):
            node.expr = _through(_COUNT, node.expr)
        elif isinstance(node, _BUILDS_A_VALUE) and getattr(node, "ctx", "load") == "load":
            return _through(_COUNT, node)
        return node


def _through(name: str, value: nodes.Expr) -> nodes.Filter:
    return nodes.Filter(value, name, [], [], None, None, lineno=value.lineno)


class _CountingGenerator(CodeGenerator):
    def visit_Template(self, node: nodes.Template, frame: Frame | None = None) -> None:
        super().visit_Template(_Counting().visit(node), frame)


class BoundedEnvironment(ImmutableSandboxedEnvironment):
    """Compiles templates that raise OverLimit. They must run inside `new_budget`."""

    code_generator_class = _CountingGenerator
    intercepted_binops = frozenset({"*", "**", "%"})

    def __init__(self) -> None:
        super().__init__(undefined=StrictUndefined, optimized=False)
        filters, tests = cast(Any, self).filters, cast(Any, self).tests
        filters |= {name: _bounded_filter(name, function) for name, function in filters.items()}
        filters |= {_COUNT: _count_filter, _STEP: _step_filter}
        for name in ("odd", "even", "divisibleby"):
            tests[name] = _bounded_remainder_test(tests[name])

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        _admit_operator(operator, left, right)
        return _counted(super().call_binop(context, operator, left, right))

    def call(self, context: Context, function: Any, /, *arguments: Any, **named: Any) -> Any:  # pyright: ignore[reportIncompatibleMethodOverride]
        original = getattr(function, "__wrapped__", function)  # Jinja wraps `str.format`
        subject = getattr(original, "__self__", None)
        if isinstance(original, FunctionType) and function not in cast(Any, self).globals.values():
            _budget.get().step(_HELPER_STEPS)
        own = {name: value for name, value in named.items() if name not in _JINJAS_OWN}
        _, *admitted = _admitted(getattr(original, "__name__", ""), [subject, *arguments], own)
        return _counted(super().call(context, function, *admitted, **named))
