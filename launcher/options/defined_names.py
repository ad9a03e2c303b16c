"""Lists the names that a Python file defines, without running it."""

import ast
from pathlib import Path

from ..host.small_files import read_small

# A file that binds one of these may have any name.
OPEN_NAMES = {"*", "__getattr__"}


def defined_names(path: Path) -> tuple[set[str], list[str]]:
    """Returns all that the file may bind, and its functions. It may raise SyntaxError."""
    tree = ast.parse(read_small(path))
    bound: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.alias):
            bound.add(getattr(node, "asname", None) or node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            bound.add(node.id)
    return bound, [
        node.name for node in tree.body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    ]
