"""Defines a position in a file's syntax, from which earlier statements can be searched."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from ...options.program_source import Module
from .syntax import Function, blocks_of, spans


@dataclass(frozen=True, eq=False)
class Point:
    """Stands just before one statement of a block, or at the block's end."""

    module: Module
    depth: int  # of the traceback's frame from which it was reached
    owner: ast.AST  # of the block
    block: list[ast.stmt]
    index: int
    outer: Point | None = None  # before the statement that holds the block

    @property
    def statement(self) -> ast.stmt:
        return self.block[self.index]

    def outwards(self) -> Iterator[Point]:
        """Yields this point, and then the one before each statement around it."""
        point: Point | None = self
        while point:
            yield point
            point = point.outer

    @property
    def scope(self) -> Point:
        """Returns the point that lies directly in its function, class or module."""
        kinds = Function | ast.ClassDef | ast.Module
        return next(point for point in self.outwards() if isinstance(point.owner, kinds))

    @property
    def function(self) -> Function | None:
        owner = self.scope.owner
        return owner if isinstance(owner, Function) else None

    @property
    def class_point(self) -> Point | None:
        """Returns the point before the class that it is in."""
        inside = (point for point in self.outwards() if isinstance(point.owner, ast.ClassDef))
        return next((point.outer for point in inside), None)

    @property
    def class_name(self) -> str:
        point = self.class_point
        return getattr(point.statement, "name", "") if point else ""

    def at(self, index: int) -> Point:
        return replace(self, index=index)

    def end_of(self, block: list[ast.stmt]) -> Point:
        """Returns the end of one of this statement's blocks."""
        return Point(self.module, self.depth, self.statement, block, len(block), self)


class Expression(NamedTuple):
    """Holds an expression with the point at which the program evaluates it."""

    node: ast.expr
    point: Point


def end_of_module(module: Module, depth: int) -> Point:
    return Point(module, depth, module.tree, module.tree.body, len(module.tree.body))


def point_at(module: Module, line: int, depth: int) -> Point | None:
    """Returns the point before the innermost statement on that line."""
    found: Point | None = None
    blocks: list[tuple[ast.AST, list[ast.stmt]]] = [(module.tree, module.tree.body)]
    while inner := [
        Point(module, depth, owner, block, index, found)
        for owner, block in blocks
        for index, statement in enumerate(block)
        if spans(statement, line)
    ]:
        found = inner[-1]
        blocks = list(blocks_of(found.statement))
    return found
