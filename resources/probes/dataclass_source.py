"""Reads dataclasses from their source, without importing it.

As a script, it prints the option tree of one class. Arguments: a package's folder, and the class.
"""

import ast
import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

Classes = dict[str, ast.ClassDef]
Fields = dict[str, dict[str, Any]]

_DEEPEST = 12


def read_classes(files: Iterable[Path]) -> Classes:
    classes: Classes = {}
    for file in files:
        with suppress(OSError, SyntaxError, ValueError):
            body = ast.parse(file.read_bytes()).body
            classes |= {node.name: node for node in body if isinstance(node, ast.ClassDef)}
    return classes


def fields_of(name: str, classes: Classes, depth: int = 0) -> Fields:
    if name not in classes or depth > _DEEPEST:
        return {}
    fields: Fields = {}
    for base in classes[name].bases:
        fields |= fields_of(ast.unparse(base), classes, depth + 1)
    last: dict[str, Any] = {}
    for node in classes[name].body:
        if isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name):
            last = fields[node.target.id] = _field(node)
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            last["help"] = str(node.value.value)
    return fields


def _field(node: ast.AnnAssign) -> dict[str, Any]:
    value, keywords = node.value, dict[str | None, ast.expr]()
    if isinstance(value, ast.Call):
        keywords = {keyword.arg: keyword.value for keyword in value.keywords}
        value = keywords.get("default")
    default = None
    with suppress(ValueError):
        default = ast.literal_eval(value) if value else None
    return {"type": ast.unparse(node.annotation), "default": default, "derived": "init" in keywords}


def _tree(name: str, classes: Classes, prefix: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    for key, field in fields_of(name, classes).items():
        if field["type"] in classes and prefix.count(".") < _DEEPEST:
            yield from _tree(field["type"], classes, f"{prefix}{key}.")
        else:
            yield prefix + key, field


if __name__ == "__main__":
    sources = sorted(Path(sys.argv[1]).glob("**/config.py"))
    tree = dict(_tree(sys.argv[2], read_classes(sources)))
    print(json.dumps({"watch": list(map(str, sources)), "fields": tree}, default=str))
