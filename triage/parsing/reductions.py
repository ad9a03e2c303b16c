"""Finds what a line of code reduces, joins or reshapes, and the reason that its form gives.

A traceback may show only a part of a statement, so calls are found in the text, one by one.
"""

import ast
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

_LONGEST_LINE = 500
_CALL = re.compile(r"(?:\b(?P<module>torch|th|np|numpy|jnp|pd)\.|(?P<dot>\.)|\b)(?P<name>\w+)\(")
_MASK_NAME = re.compile(r"mask|valid|keep|^is_|^pos(itive)?$", re.IGNORECASE)
_LISTS_FILES = {"glob", "rglob", "iglob", "listdir", "iterdir", "scandir"}
# These keep the number of elements, so what they are called on is the one that is empty.
_SAME_SIZE = {
    *("abs", "clone", "contiguous", "cpu", "cuda", "detach", "flatten", "float", "long", "numpy"),
    *("permute", "squeeze", "to", "tolist", "transpose", "unsqueeze", "keys", "values", "items"),
}
_WRAPPERS = {"list", "tuple", "sorted", "array", "asarray", "tensor", "abs"}


class Operand(NamedTuple):
    code: str
    reason: str | None  # a clause that can follow "because"


def operands(line: str, names: Collection[str], *, is_builtin: bool = False) -> list[Operand]:
    """Returns what each call of one of these functions or methods works on."""
    line = line[:_LONGEST_LINE]
    found: dict[str, Operand] = {}
    for call in _CALL.finditer(line):
        is_plain = not (call["module"] or call["dot"])
        if call["name"] not in names or (is_plain != is_builtin and call["name"] in {"max", "min"}):
            continue
        node = _receiver(line[: call.start()]) if call["dot"] else _argument(line, call, is_builtin)
        if node:
            node = _unwrapped(node)
            found[ast.unparse(node)] = Operand(ast.unparse(node), _reason(node))
    return list(found.values())


def _parsed(text: str) -> ast.expr | None:
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        return ast.parse(text, mode="eval").body
    return None


def _argument(line: str, call: re.Match[str], is_builtin: bool) -> ast.expr | None:
    ends = (at + 1 for at in range(call.end(), len(line)) if line[at] == ")")
    node = next(filter(None, (_parsed(line[call.start() : end]) for end in ends)), None)
    if not isinstance(node, ast.Call) or not node.args:
        return None
    compares_its_arguments = is_builtin and len(node.args) > 1
    return None if compares_its_arguments else node.args[0]


def _receiver(before: str) -> ast.expr | None:
    """Returns the expression at the end of the text that a method would be called on."""
    for start in _starts(before):
        call = _parsed(f"{before[start:]}.method")
        if isinstance(call, ast.Attribute):
            return call.value
    return None


def _starts(text: str) -> Iterator[int]:
    return (found.start() for found in re.finditer(r"(?<![\w.)\]])[\w(]", text))


def _called(node: ast.expr) -> str | None:
    function = node.func if isinstance(node, ast.Call) else None
    if isinstance(function, ast.Attribute):
        return function.attr
    return function.id if isinstance(function, ast.Name) else None


def _unwrapped(node: ast.expr) -> ast.expr:
    """Returns the innermost part that is empty exactly when the whole is."""
    if isinstance(node, ast.ListComp | ast.GeneratorExp):
        loop, *inner_loops = node.generators
        return node if inner_loops or loop.ifs else _unwrapped(loop.iter)
    if not isinstance(node, ast.Call):
        return node
    if _called(node) in _WRAPPERS and node.args:
        return _unwrapped(node.args[0])
    if _called(node) in _SAME_SIZE and isinstance(node.func, ast.Attribute):
        return _unwrapped(node.func.value)
    return node


def _reason(node: ast.expr) -> str | None:
    if isinstance(node, ast.ListComp | ast.GeneratorExp) and (loop := node.generators[-1]).ifs:
        conditions = " and ".join(map(ast.unparse, loop.ifs))
        return f"no item of `{ast.unparse(loop.iter)}` meets `{conditions}`"
    if isinstance(node, ast.Subscript):
        indices = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        if mask := next(filter(_is_mask, indices), None):
            return f"`{ast.unparse(mask)}` selects nothing"
        if any(isinstance(index, ast.Slice) and (index.lower or index.upper) for index in indices):
            return f"the slice takes nothing from `{ast.unparse(node.value)}`"
    if isinstance(node, ast.Call):
        if _called(node) == "masked_select" and node.args:
            return f"`{ast.unparse(node.args[-1])}` selects nothing"
        if _called(node) in _LISTS_FILES:
            return "no file was found there"
    return None


def _is_mask(index: ast.expr) -> bool:
    if isinstance(index, ast.UnaryOp):
        return isinstance(index.op, ast.Invert)
    if isinstance(index, ast.BinOp):
        return isinstance(index.op, ast.BitAnd | ast.BitOr)
    if isinstance(index, ast.Name | ast.Attribute):
        return _MASK_NAME.search(ast.unparse(index)) is not None
    return isinstance(index, ast.Compare) or _called(index) == "bool"
