"""Gives the meaning of the operations that a condition may use. It runs none of the program."""

import ast
import math
import operator
from collections.abc import Callable
from itertools import pairwise
from typing import Any

from ...options.comparisons import COMPARISONS
from ...options.config import Unknown
from .recorded import Recorded

Applied = tuple[Callable[..., Any], list[ast.expr]]  # a function, and its operands

_LARGEST = 1 << 128
_ARITHMETIC: dict[type[ast.AST], Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: lambda left, right: left / right,
    ast.FloorDiv: lambda left, right: left // right,
    ast.Mod: operator.mod,
    ast.BitAnd: lambda left, right: left & right,
    ast.Pow: lambda base, power: base**power if abs(power) <= _LARGEST.bit_length() else None,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "len": len,
    "min": min,
    "max": max,
    "abs": abs,
    "int": int,
    "float": float,
    "bool": bool,
    "round": operator.methodcaller("__round__"),
    "math.ceil": math.ceil,
    "math.floor": math.floor,
}
_METHODS = {
    *("lower", "upper", "startswith", "endswith"),  # of a text
    *("keys", "size", "dim", "numel", "sum", "any", "all"),  # of a recorded value
}
_ATTRIBUTES: dict[str, Callable[[Any], Any]] = {
    "shape": lambda tensor: tensor.shape,
    "ndim": lambda tensor: len(tensor.shape),
}
_TYPES: dict[str, type] = {"int": int, "float": float, "str": str, "bool": bool}


def operation_of(node: ast.expr) -> Applied | None:
    """Returns what an expression computes, if that is one of the known operations."""
    match node:
        case ast.Tuple(elts=items):
            return lambda *values: values, items
        case ast.List(elts=items) | ast.Set(elts=items):
            return lambda *values: list(values), items
        case ast.Dict(keys=keys) if None not in keys:  # only its keys are of use
            return lambda *values: dict.fromkeys(values, ...), list(filter(None, keys))
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return operator.neg, [operand]
        case ast.BinOp(left=left, op=kind, right=right) if type(kind) in _ARITHMETIC:
            return _on_numbers(_ARITHMETIC[type(kind)]), [left, right]
        case ast.Compare(left=left, ops=kinds, comparators=others):
            return _comparison(kinds), [left, *others]
        case ast.Subscript(value=owner, slice=index) if not isinstance(index, ast.Slice):
            return _item, [owner, index]
        case ast.Attribute(value=owner, attr=name) if name in _ATTRIBUTES:
            return _ATTRIBUTES[name], [owner]
        case ast.Call(keywords=[]):
            return _call(node)
        case _:
            return None


def _call(node: ast.Call) -> Applied | None:
    match node:
        case ast.Call(func=ast.Name(id="isinstance"), args=[value, kinds]):
            names = [ast.unparse(kind) for kind in getattr(kinds, "elts", [kinds])]
            if all(name in _TYPES for name in names):
                return _is_one_of(tuple(_TYPES[name] for name in names)), [value]
            return None
        case ast.Call(func=function) if ast.unparse(function) in _FUNCTIONS:
            return _FUNCTIONS[ast.unparse(function)], node.args
        case ast.Call(func=ast.Attribute(value=owner, attr=name)) if name in _METHODS:
            return _method(name), [owner, *node.args]
        case ast.Call(func=ast.Attribute(value=owner, attr="item"), args=[]):
            return operator.pos, [owner]
        case _:
            return None


def _method(name: str) -> Callable[..., Any]:
    def call(owner: Any, *arguments: Any) -> Any:
        return getattr(owner, name)(*arguments)

    return call


def _on_numbers(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def checked(left: Any, right: Any) -> Any:
        if not isinstance(left, int | float) or not isinstance(right, int | float):
            raise Unknown
        result = function(left, right)
        if not isinstance(result, int | float) or abs(result) > _LARGEST:
            raise Unknown
        return result

    return checked


def _comparison(kinds: list[ast.cmpop]) -> Callable[..., bool]:
    def compare(*values: Any) -> bool:
        pairs = zip(kinds, pairwise(values), strict=True)
        return all(COMPARISONS[type(kind)](*pair) for kind, pair in pairs)

    return compare


def _is_one_of(kinds: tuple[type, ...]) -> Callable[[Any], bool]:
    def is_one(value: Any) -> bool:
        if isinstance(value, Recorded):
            if value.variable.type not in _TYPES:
                raise Unknown
            return _TYPES[value.variable.type] in kinds
        return isinstance(value, kinds)

    return is_one


def _item(items: Any, index: Any) -> Any:
    if (value := items[index]) is ...:
        raise Unknown
    return value
