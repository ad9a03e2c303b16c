"""Finds the statement that last changed a variable, inside one function."""

import ast
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from ...options.program_source import Module
from .points import Expression, Point
from .syntax import Function, blocks_of, header_of, leaves, variable_of

Keys = tuple[str, ...]  # a variable's name, such as `("self", "size")`

_LOOPS = ast.For | ast.AsyncFor | ast.While
_CHANGING_METHODS = {"append", "extend", "insert", "add", "update", "pop", "remove", "clear"}


class Branch(NamedTuple):
    """Holds the two values between which an `if` chooses."""

    test: Expression
    then: Expression
    otherwise: Expression


class Changed(NamedTuple):
    """Marks a value that a statement made in a way that reading cannot follow."""

    point: Point
    inputs: tuple[Expression, ...] = ()


Origin = Expression | Branch | Changed


def last_change(keys: Keys, point: Point) -> Point | None:
    """Returns the nearest earlier statement that changes it, or the loop around that does."""
    scope = point.scope
    for around in point.outwards():
        for index in reversed(range(around.index)):
            if keys in changed_by(around.block[index]):
                return around.at(index)
        if around is scope or not around.outer:
            return None
        is_loop = isinstance(around.owner, _LOOPS)
        header = _changed_in_header(around.outer.statement)
        if keys in header or (is_loop and keys in changed_by(around.outer.statement)):
            return around.outer
    return None


def origin_at(node: ast.expr, point: Point) -> Origin:
    """Returns what the statement at this point makes of the variable."""
    keys, statement = variable_of(node), point.statement
    match statement:
        case ast.Assign(targets=targets, value=value):
            values = (_unpacked(keys, target, value) for target in targets)
            if found := next(filter(None, values), None):
                return Expression(found, point)
            return Changed(point, (Expression(value, point),))
        case ast.AnnAssign(target=target, value=ast.expr() as value) if variable_of(target) == keys:
            return Expression(value, point)
        case ast.AugAssign(target=target, op=kind, value=value) if variable_of(target) == keys:
            return Expression(ast.BinOp(node, kind, value), point)
        case ast.If() if keys not in _changed_in_header(statement):
            return _of_branches(node, statement, point)
        case ast.With(body=body) if keys not in _changed_in_header(statement):
            return Expression(node, point.end_of(body))
        case ast.For(iter=items) if keys in _changed_in_header(statement):
            return Changed(point, (Expression(items, point),))
        case _:
            return Changed(point)


def _of_branches(node: ast.expr, statement: ast.If, point: Point) -> Origin:
    then, otherwise = (
        Expression(node, point.end_of(block)) for block in (statement.body, statement.orelse)
    )
    if leaves(statement.body):
        return otherwise
    if leaves(statement.orelse):
        return then
    return Branch(Expression(statement.test, point), then, otherwise)


def _unpacked(keys: Keys, target: ast.expr, value: ast.expr) -> ast.expr | None:
    if variable_of(target) == keys:
        return value
    if not isinstance(target, ast.Tuple) or any(isinstance(e, ast.Starred) for e in target.elts):
        return None
    for at, item in enumerate(target.elts):
        if variable_of(item) == keys:
            is_spelled_out = isinstance(value, ast.Tuple) and len(value.elts) == len(target.elts)
            if isinstance(value, ast.Tuple) and is_spelled_out:
                return value.elts[at]
            return ast.Subscript(value, ast.Constant(at), ast.Load())
    return None


@lru_cache(maxsize=8192)
def changed_by(statement: ast.stmt) -> frozenset[Keys]:
    """Returns the variables that a statement or one inside it changes."""
    if isinstance(statement, Function | ast.ClassDef):
        return frozenset({(statement.name,)})
    inner = (changed_by(item) for _, block in blocks_of(statement) for item in block)
    return _changed_in_header(statement).union(*inner)


@lru_cache(maxsize=8192)
def _changed_in_header(statement: ast.stmt) -> frozenset[Keys]:
    if isinstance(statement, ast.AnnAssign) and not statement.value:
        return frozenset()
    nodes = (part for node in header_of(statement) for part in ast.walk(node))
    changed = {keys for node in nodes for keys in _changed_at(node)}
    return frozenset(changed - {(name,) for name in bound_inline(statement)})


def _changed_at(node: ast.AST) -> Iterator[Keys]:
    match node:
        case ast.Subscript(ctx=ast.Store(), value=owner):
            yield variable_of(node) or variable_of(owner)
        case ast.Name(ctx=ast.Store()) | ast.Attribute(ctx=ast.Store()):
            yield variable_of(node)
        case ast.Call(func=ast.Attribute(value=owner, attr=method)) if method in _CHANGING_METHODS:
            yield variable_of(owner)
        case _:
            pass


@lru_cache(maxsize=64)
def shared_names(module: Module) -> frozenset[str]:
    """Returns the names that any call may change, since a function declares them as not its own."""
    declared = re.findall(r"(?m)^[ \t]+(?:global|nonlocal) ([\w, ]+)", module.text)
    return frozenset(name.strip() for names in declared for name in names.split(","))


@lru_cache(maxsize=8192)
def bound_inline(statement: ast.stmt) -> frozenset[str]:
    """Returns the names that only the statement's comprehensions and lambdas have."""
    names: set[str] = set()
    for node in (part for item in header_of(statement) for part in ast.walk(item)):
        if isinstance(node, ast.comprehension):
            names |= {part.id for part in ast.walk(node.target) if isinstance(part, ast.Name)}
        elif isinstance(node, ast.Lambda):
            names |= {parameter.arg for parameter in node.args.args}
    targets = statement.targets if isinstance(statement, ast.Assign) else []
    return frozenset(names - {target.id for target in targets if isinstance(target, ast.Name)})
