"""Tells how surely each part of a module runs, once the function that holds it is called."""

import ast
from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

from ...options.program_source import last_name

# The owners of code that stands in no function.
ON_IMPORT, AS_SCRIPT = "", "__main__"

_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_LEAVES = {ast.Name, ast.Constant, ast.Load, ast.Store}
_EXITS = {"exit", "quit", "_exit", "SystemExit", "execv", "execve", "execvp", "execl", "execlp"}
_MAIN_TESTS = {"__name__ == '__main__'", "'__main__' == __name__"}


class Reach(IntEnum):
    GUARDED = 1  # a condition or an exception handler stands before it
    POSSIBLE = 2  # it is in a loop, or after a possible return
    CERTAIN = 3


class Place(NamedTuple):
    owner: str  # a function's dotted name, ON_IMPORT or AS_SCRIPT
    reach: Reach
    is_annotation: bool = False

    def at_most(self, reach: Reach) -> "Place":
        return self if self.reach <= reach else Place(self.owner, reach, self.is_annotation)


def places_in(tree: ast.Module) -> dict[ast.AST, Place]:
    """Returns the place of each node. What only a type checker reads is left out."""
    visitor = _Visitor(tree)
    visitor.block(tree.body, Place(ON_IMPORT, Reach.CERTAIN))
    return visitor.places


class _Visitor:
    def __init__(self, tree: ast.Module) -> None:
        self.places: dict[ast.AST, Place] = {}
        self._names: list[str] = []  # of the enclosing classes and functions
        self._exits = 0  # the ways to leave the current function that were seen so far
        self._postpones_annotations = any(
            isinstance(node, ast.ImportFrom)
            and node.module == "__future__"
            and any(alias.name == "annotations" for alias in node.names)
            for node in tree.body
        )

    def block(self, statements: list[ast.stmt], place: Place) -> None:
        exits = self._exits
        for statement in statements:
            self._visit(statement, place if exits == self._exits else place.at_most(Reach.POSSIBLE))

    def _visit(self, node: ast.AST, place: Place) -> None:
        self.places[node] = place
        if type(node) in _LEAVES:
            return
        if isinstance(node, ast.Attribute):  # with the leaves, that is most of any file
            self._visit(node.value, place)
            return
        guarded = place.at_most(Reach.GUARDED)
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self._function(node, place)
            case ast.ClassDef():
                self._each([*node.decorator_list, *node.bases, *node.keywords], place)
                self._names.append(node.name)
                self.block(node.body, place)
                self._names.pop()
            case ast.If():
                self._branches(node, place)
            case ast.For() | ast.AsyncFor() | ast.While():
                head = [node.test] if isinstance(node, ast.While) else [node.iter, node.target]
                self._each(head, place)
                self.block([*node.body, *node.orelse], place.at_most(Reach.POSSIBLE))
            case ast.Try() | ast.TryStar():
                is_caught = any(map(_may_recover, node.handlers))
                self.block([*node.body, *node.orelse], guarded if is_caught else place)
                self._each(node.handlers, guarded)
                self.block(node.finalbody, place)
            case ast.With() | ast.AsyncWith():
                self._each(node.items, place)
                is_caught = any("suppress" in ast.unparse(item) for item in node.items)
                self.block(node.body, guarded if is_caught else place)
            case ast.AnnAssign():
                self._each([node.value, node.target], place)
                if place.owner in {ON_IMPORT, AS_SCRIPT}:  # a local variable's is never evaluated
                    self._annotation(node.annotation, place)
            case ast.arg():
                self._annotation(node.annotation, place)
            case _:
                first = _always_evaluated(node)
                for child in ast.iter_child_nodes(node):
                    self._visit(child, place if first is None or child is first else guarded)
        self._exits += _may_end_well(node)

    def _each(self, nodes: Iterable[ast.AST | None], place: Place) -> None:
        for node in filter(None, nodes):
            self._visit(node, place)

    def _annotation(self, node: ast.expr | None, place: Place) -> None:
        if node and not self._postpones_annotations:
            self._visit(node, place._replace(is_annotation=True))

    def _function(self, node: ast.FunctionDef | ast.AsyncFunctionDef, place: Place) -> None:
        self._each([*node.decorator_list, node.args], place)
        self._annotation(node.returns, place)
        exits = self._exits
        self._names.append(node.name)
        self.block(node.body, Place(".".join(self._names), Reach.CERTAIN))
        self._names.pop()
        self._exits = exits

    def _branches(self, node: ast.If, place: Place) -> None:
        self._visit(node.test, place)
        guarded = place.at_most(Reach.GUARDED)
        if last_name(node.test) == "TYPE_CHECKING":
            self.block(node.orelse, place)
        elif place.owner == ON_IMPORT and ast.unparse(node.test) in _MAIN_TESTS:
            self.block(node.body, place._replace(owner=AS_SCRIPT))
            self.block(node.orelse, guarded)
        else:
            self.block([*node.body, *node.orelse], guarded)


def _always_evaluated(node: ast.AST) -> ast.AST | None:
    """Returns the one part that always runs, or None if all of the node's parts do."""
    match node:
        case ast.BoolOp():
            return node.values[0]
        case ast.IfExp() | ast.Assert():
            return node.test
        case ast.Match():
            return node.subject
        case ast.Lambda():
            return node.args
        case ast.comprehension():
            return node.iter
        case _:
            return node.generators[0] if isinstance(node, _COMPREHENSIONS) else None


def _may_recover(handler: ast.ExceptHandler) -> bool:
    if last_name(handler.type) == "KeyboardInterrupt":
        return False
    leaves = any(
        isinstance(node, ast.Continue | ast.Break | ast.Return) for node in ast.walk(handler)
    )
    return leaves or not isinstance(handler.body[-1], ast.Raise)


def _may_end_well(node: ast.AST) -> bool:
    """Returns whether the node may leave its function, or the program, without a failure."""
    if isinstance(node, ast.Return | ast.Yield | ast.YieldFrom):
        return True
    if isinstance(node, ast.Raise):
        return last_name(node.exc) == "SystemExit"
    if not isinstance(node, ast.Call) or last_name(node.func) not in _EXITS:
        return False
    status = node.args[0] if len(node.args) == 1 else None
    is_failure = isinstance(status, ast.JoinedStr) or (
        isinstance(status, ast.Constant) and bool(status.value)
    )
    return not is_failure


def runs_when_called(node: ast.AST) -> bool:
    """Returns whether a call runs the body at once, which a generator's or coroutine's does not."""
    is_generator = any(isinstance(inner, ast.Yield | ast.YieldFrom) for inner in ast.walk(node))
    return isinstance(node, ast.FunctionDef) and not is_generator
