"""Traces an empty value back to the mask, filter or empty input that made it so."""

import ast
import math
from collections.abc import Iterator

from ...options.program_source import last_name
from .assignments import Changed
from .phrases import in_words, quoted
from .points import Expression, Point
from .recorded import Recorded
from .syntax import variable_of
from .tracer import Tracer

_DEEPEST = 6
# These give as many items as their first argument or their owner has.
_KEEPS_ITEMS = {
    *("list", "tuple", "set", "sorted", "reversed", "iter", "enumerate", "array", "asarray"),
    *("tensor", "as_tensor", "stack", "cat", "concatenate", "clone", "copy", "detach", "flatten"),
    *("float", "double", "half", "long", "to", "cpu", "cuda", "numpy", "tolist", "contiguous"),
    *("abs", "exp", "log", "view", "reshape", "astype", "keys", "values", "items"),
}
_MODULES = {"torch", "np", "numpy", "copy"}
_FILLS = {"append", "extend", "add", "insert", "update"}


def is_empty(value: object) -> bool:
    if isinstance(value, Recorded):
        return value.variable.is_empty
    return isinstance(value, list | tuple | dict) and not value


def why_empty(subject: Expression, tracer: Tracer) -> str:
    """Returns a sentence about a value that is known to be empty."""
    cause = _cause(subject, tracer, 0)
    if cause and cause[1]:
        return f"{cause[0]}, so {quoted(subject.node)} is empty."
    value = tracer.value(*subject)
    has_shape = isinstance(value, Recorded) and value.variable.shape is not None
    sentence = f"{quoted(subject.node)} is empty" + (f": {in_words(value)}." if has_shape else ".")
    return f"{sentence} {cause[0]}." if cause else sentence


def selection(node: ast.expr) -> tuple[ast.expr, ast.expr] | None:
    """Returns the values and the mask of an expression that may select by a mask."""
    match node:
        case ast.Call(func=ast.Attribute(attr="masked_select"), args=[values, mask]):
            return values, mask
        case ast.Call(func=ast.Attribute(value=values, attr="masked_select"), args=[mask]):
            return values, mask
        case ast.Subscript(value=values, slice=mask):
            is_position = isinstance(mask, ast.Constant | ast.Slice | ast.Tuple)
            return None if is_position else (values, mask)
        case _:
            return None


def kept_items(node: ast.expr) -> ast.expr | None:
    """Returns the operand that an expression such as `list(x)` or `x.float()` has its items of."""
    if not isinstance(node, ast.Call) or last_name(node.func) not in _KEEPS_ITEMS:
        return None
    if isinstance(node.func, ast.Attribute) and last_name(node.func.value) not in _MODULES:
        return node.func.value
    return node.args[0] if node.args else None


def _cause(subject: Expression, tracer: Tracer, depth: int) -> tuple[str, bool] | None:
    """Returns a clause, and whether it is the reason and not only a clue."""
    node, point = subject
    if depth > _DEEPEST:
        return None
    if variable_of(node):
        origin = tracer.origins.taken(node, point, tracer.truth)
        if isinstance(origin, Changed):
            return _never_filled(node, origin.point, tracer, depth)
        return origin and _cause(origin, tracer, depth + 1)
    if inner := kept_items(node):
        return _cause(Expression(inner, point), tracer, depth + 1)
    if selected := selection(node):
        return _of_selection(*selected, point, tracer, depth, isinstance(node, ast.Call))
    match node:
        case (
            ast.ListComp(generators=[loop])
            | ast.SetComp(generators=[loop])
            | ast.DictComp(generators=[loop])
            | ast.GeneratorExp(generators=[loop])
        ):
            return _of_loop(Expression(loop.iter, point), loop.ifs, tracer, depth)
        case ast.Call(func=ast.Name(id="filter"), args=[ast.Lambda(body=test), items]):
            return _of_loop(Expression(items, point), [test], tracer, depth)
        case ast.Call(func=ast.Attribute(value=items, attr="filter"), args=[test, *_]):
            tests = [test.body if isinstance(test, ast.Lambda) else test]
            return _of_loop(Expression(items, point), tests, tracer, depth)
        case ast.Call() | ast.Subscript():
            return f"It is the result of {quoted(node)}{_where(point, tracer)}", False
        case _:
            return None


def _because_empty(source: Expression, tracer: Tracer, depth: int) -> tuple[str, bool]:
    cause = _cause(source, tracer, depth + 1)
    if cause and cause[1]:
        return f"{cause[0]}, which leaves nothing in {quoted(source.node)}", True
    return f"{quoted(source.node)} has no items", True


def _of_selection(
    values: ast.expr, mask: ast.expr, point: Point, tracer: Tracer, depth: int, is_sure: bool
) -> tuple[str, bool] | None:
    if is_empty(tracer.value(values, point)):
        return _because_empty(Expression(values, point), tracer, depth)
    if clause := _all_false(Expression(mask, point), tracer):
        return clause, True
    *_, (made, _) = tracer.origins.chain(Expression(mask, point))
    if is_sure or isinstance(made, ast.Compare) or "mask" in ast.unparse(mask):
        clue = f"It holds the elements of {quoted(values)} that {quoted(mask)} selects"
        return clue + _where(point, tracer), False
    return None


def _all_false(mask: Expression, tracer: Tracer) -> str | None:
    """Returns the words for a recorded mask that selects nothing."""
    node, point = mask
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        is_cast = node.func.attr in {"bool", *_KEEPS_ITEMS}
        return _all_false(Expression(node.func.value, point), tracer) if is_cast else None
    is_inverted = isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Invert)
    node = node.operand if isinstance(node, ast.UnaryOp) and is_inverted else node
    if not (variable := tracer.variable(node, point)) or variable.true_count is None:
        return None
    if is_inverted and variable.true_count == math.prod(variable.shape or ()):
        return f"{quoted(node)} is {variable.summary}, which is all of it"
    return None if is_inverted or variable.true_count else f"{quoted(node)} is {variable.summary}"


def _of_loop(
    items: Expression, tests: list[ast.expr], tracer: Tracer, depth: int
) -> tuple[str, bool] | None:
    while inner := kept_items(items.node):
        items = Expression(inner, items.point)
    value = tracer.value(*items)
    if is_empty(value) or not tests:
        return _because_empty(items, tracer, depth)
    test = quoted(tests[0] if len(tests) == 1 else ast.BoolOp(ast.And(), tests))
    length = value.variable.length if isinstance(value, Recorded) else None
    if length is not None:
        return f"{quoted(items.node)} has length {length}, and no item passes {test}", True
    return f"No item of {quoted(items.node)} passes {test}", True


def _never_filled(
    node: ast.expr, point: Point, tracer: Tracer, depth: int
) -> tuple[str, bool] | None:
    """Explains a list to which one statement of a loop should have added."""
    loop = point.statement
    if not isinstance(loop, ast.For):
        return None
    fills = list(_fills(variable_of(node), loop.body, []))
    if len(fills) != 1:
        return None
    items = Expression(loop.iter, point)
    can_skip = any(isinstance(part, ast.Continue | ast.Break | ast.Try) for part in ast.walk(loop))
    tests, method = fills[0]
    if (can_skip or method in {"extend", "update"}) and not is_empty(tracer.value(*items)):
        clue = f"The loop over {quoted(loop.iter)} added nothing to it"
        return clue + _where(point, tracer), False
    return _of_loop(items, tests, tracer, depth)


def _fills(
    keys: tuple[str, ...], block: list[ast.stmt], tests: list[ast.expr]
) -> Iterator[tuple[list[ast.expr], str]]:
    """Yields the tests around each statement that adds to the variable, and its method."""
    for statement in block:
        match statement:
            case ast.If(test=test, body=body, orelse=orelse):
                yield from _fills(keys, body, [*tests, test])
                yield from _fills(keys, orelse, [*tests, ast.UnaryOp(ast.Not(), test)])
            case ast.Expr(value=ast.Call(func=ast.Attribute(value=owner, attr=method))):
                if method in _FILLS and variable_of(owner) == keys:
                    yield tests, method
            case ast.Try(body=body) | ast.With(body=body):
                yield from _fills(keys, body, tests)
            case _:
                pass


def _where(point: Point, tracer: Tracer) -> str:
    place = tracer.stack.place(tracer.stack.innermost)
    is_here = place is not None and place.tree is point.module.tree
    file = "" if is_here else f" of `{point.module.path.name}`"
    return f", on line {point.statement.lineno}{file}"
