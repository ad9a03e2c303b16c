"""Finds a class's bases and methods, across the files that it imports."""

import ast
from collections.abc import Iterator
from pathlib import Path

from ...options.program_source import Module, last_name, module_path
from .files import SourceFiles
from .points import Point, end_of_module
from .syntax import Function

_MOST_CLASSES = 8
_MOST_IMPORTS = 3  # a package's `__init__.py` often only passes a class on


def lineage(start: Point, files: SourceFiles) -> list[Point]:
    """Returns the point before a class, and those before its bases that can be read."""
    found = [start]
    for point in found:
        bases: list[ast.expr] = getattr(point.statement, "bases", [])
        for base in bases:
            is_plain = isinstance(base, ast.Name) and len(found) < _MOST_CLASSES
            known = is_plain and class_named(last_name(base), point, files)
            if known and all(known.statement is not other.statement for other in found):
                found.append(known)
    return found


def class_named(name: str, seen_from: Point, files: SourceFiles) -> Point | None:
    """Returns the point before the class that a file defines or imports under this name."""
    modules = [(seen_from.module, name)]
    for _ in range(_MOST_IMPORTS + 1):
        for module, wanted in modules:
            for index, node in enumerate(module.tree.body):
                if isinstance(node, ast.ClassDef) and node.name == wanted:
                    return end_of_module(module, seen_from.depth).at(index)
        modules = [item for module, wanted in modules for item in _exporters(module, wanted, files)]
    return None


def methods_of(point: Point) -> Iterator[tuple[Function, Point]]:
    """Yields each method of the class at this point, with the end of its body."""
    body: list[ast.stmt] = getattr(point.statement, "body", [])
    for index, node in enumerate(body):
        if isinstance(node, Function):
            yield node, point.end_of(body).at(index).end_of(node.body)


def _exporters(module: Module, name: str, files: SourceFiles) -> Iterator[tuple[Module, str]]:
    for node in module.tree.body:
        if not isinstance(node, ast.ImportFrom):
            continue
        for alias in node.names:
            if (alias.asname or alias.name) in {name, "*"}:
                own = name if alias.name == "*" else alias.name
                dotted = "." * node.level + ".".join(filter(None, [node.module, own]))
                path = module_path(dotted, module.path.parent, _root(module.path, dotted))
                if path and (found := files.read(path)) and own in found.text:
                    yield found, own


def _root(path: Path, dotted: str) -> Path:
    """Returns the folder from which a file's own package is imported."""
    package = dotted.partition(".")[0]
    return next((item.parent for item in path.parents if item.name == package), path.parent)
