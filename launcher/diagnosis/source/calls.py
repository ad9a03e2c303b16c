"""Finds the call that led to a function, and what it passed for each parameter."""

import ast

from ....triage.parsing.frames import library_of
from ...options.program_source import last_name
from .points import Expression, Point
from .stack import Place, Stack
from .syntax import Function, header_of

INITIALISERS = {"__init__", "__post_init__"}

_FARTHEST_CALLER = 10
# These call a function on behalf of the frame above them.
_GO_BETWEENS = {"python", "ray", "hydra"}


def running_place(function: Function | None, point: Point, stack: Stack) -> Place | None:
    """Returns the frame that is inside this function, at the point's depth or above it."""
    name = function.name if function else "<module>"
    for depth in range(point.depth, -1, -1):
        is_likely = depth == point.depth or stack.frames[depth].function == name
        place = stack.place(depth) if is_likely else None
        if place and place.point.function is function and place.tree is point.module.tree:
            return place
    return None


def call_of(place: Place, stack: Stack) -> Expression | None:
    """Returns the call that entered the frame, looking past decorators and Ray."""
    if not (function := place.point.function):
        return None
    depth = place.point.depth
    for above in range(depth - 1, max(depth - _FARTHEST_CALLER, 0) - 1, -1):
        frame = stack.frames[above]
        if library_of(frame) in _GO_BETWEENS or frame.path.startswith("<"):
            continue
        if not (caller := stack.place(above)):
            return None
        if caller.point.function is function and caller.statement is place.statement:
            continue  # the frame around a comprehension
        header = (part for node in header_of(caller.statement) for part in ast.walk(node))
        calls = [node for node in header if isinstance(node, ast.Call)]
        own = [call for call in calls if not only_forwards(call)]
        if matching := [call for call in own if _may_enter(call, place, is_only=len(calls) == 1)]:
            return Expression(matching[0], caller.point) if len(matching) == 1 else None
        if len(own) == len(calls):
            return None
    return None


def only_forwards(call: ast.Call) -> bool:
    """Returns whether it passes on `*args`, as a decorator does."""
    is_starred = any(isinstance(node, ast.Starred) for node in call.args)
    return is_starred and any(keyword.arg is None for keyword in call.keywords)


def callee(call: ast.Call) -> ast.expr:
    """Returns what is called, also where Ray's `.remote` stands behind it."""
    function = call.func
    if isinstance(function, ast.Attribute) and function.attr == "remote":
        return function.value
    return function


def _may_enter(call: ast.Call, place: Place, *, is_only: bool) -> bool:
    name, own = last_name(callee(call)), getattr(place.point.function, "name", "")
    if own in INITIALISERS:
        return name in {own, place.point.class_name} or (is_only and name[:1].isupper())
    return name == own or (is_only and own in {"forward", "__call__"})


def parameters_of(function: Function) -> dict[str, ast.arg]:
    arguments = function.args
    named = (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs)
    every = (*named, *filter(None, (arguments.vararg, arguments.kwarg)))
    return {parameter.arg: parameter for parameter in every}


def argument(name: str, inside: Point, call: Expression) -> Expression | None:
    """Returns what the call passes for a parameter of the function around `inside`."""
    function, node = inside.function, call.node
    if not function or not isinstance(node, ast.Call):
        return None
    positional = [item.arg for item in (*function.args.posonlyargs, *function.args.args)]
    target = callee(node)
    is_on_class = isinstance(target, ast.Attribute) and last_name(target.value)[:1].isupper()
    is_bound = positional[:1] == ["cls"] or (positional[:1] == ["self"] and not is_on_class)
    values = [_receiver(node, function), *node.args] if is_bound else node.args
    for parameter, value in zip(positional, values, strict=False):
        if isinstance(value, ast.Starred):
            return None
        if parameter == name:
            return Expression(value, call.point)
    if passed := keyword_argument(name, call):
        return passed
    default = _default(name, function)
    is_open = any(keyword.arg is None for keyword in node.keywords)
    definition = inside.scope.outer
    return Expression(default, definition) if default and definition and not is_open else None


def keyword_argument(name: str, call: Expression) -> Expression | None:
    """Returns what the call passes under this name, by itself or in its one `**table`."""
    keywords: list[ast.keyword] = getattr(call.node, "keywords", [])
    for keyword in keywords:
        if keyword.arg == name:
            return Expression(keyword.value, call.point)
    if len(tables := [keyword.value for keyword in keywords if keyword.arg is None]) == 1:
        return Expression(ast.Subscript(tables[0], ast.Constant(name), ast.Load()), call.point)
    return None


def _receiver(call: ast.Call, function: Function) -> ast.expr:
    """Returns `a` for `a.method()` and for `a()`, and the call itself where it makes the object."""
    target = callee(call)
    if isinstance(target, ast.Attribute) and target.attr == function.name:
        return target.value
    return call if function.name in INITIALISERS else target


def _default(name: str, function: Function) -> ast.expr | None:
    arguments = function.args
    positional = reversed([*arguments.posonlyargs, *arguments.args])
    pairs = [
        *zip(positional, reversed(arguments.defaults), strict=False),
        *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
    ]
    return next((value for parameter, value in pairs if parameter.arg == name), None)
