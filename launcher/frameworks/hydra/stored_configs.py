"""Reads the dataclasses that a program registers in Hydra's ConfigStore, without running it."""

import ast
from functools import lru_cache
from typing import Any, NamedTuple

from ...options.program_source import Module, keywords, last_name, literal

_DEEPEST = 8
_Classes = dict[str, tuple[Module, ast.ClassDef]]


class StoredConfig(NamedTuple):
    name: str
    node: dict[str, Any]
    group: str | None
    package: str | None


@lru_cache(maxsize=16)
def stored_configs(modules: tuple[Module, ...]) -> tuple[StoredConfig, ...]:
    classes: _Classes = {
        node.name: (module, node)
        for module in modules
        for node in (module.tree.body if "dataclass" in module.text else ())
        if isinstance(node, ast.ClassDef)
    }
    found: list[StoredConfig] = []
    for call in (call for module in modules for call in module.calls_of("store")):
        given = keywords(call, "name", "node", "group", "package")
        name, owner = literal(given.get("name")), _class_name(given.get("node"))
        if isinstance(name, str) and owner in classes:
            group, package = literal(given.get("group")), literal(given.get("package"))
            found.append(StoredConfig(name, _values(owner, classes), group, package))
    return tuple(found)


def _class_name(node: ast.expr | None) -> str:
    return last_name(node.func if isinstance(node, ast.Call) else node)


def _values(name: str, classes: _Classes, depth: int = 0) -> dict[str, Any]:
    if name not in classes or depth > _DEEPEST:
        return {}
    module, definition = classes[name]
    values: dict[str, Any] = {}
    for base in definition.bases:
        values |= _values(last_name(base), classes, depth + 1)
    for node in definition.body:
        if isinstance(node, ast.AnnAssign):
            default = module.assigned(_default(node.value))
            inner = _class_name(default) if _class_name(default) in classes else ""
            inner = inner or (last_name(node.annotation) if default is None else "")
            if inner in classes:
                values[last_name(node.target)] = _values(inner, classes, depth + 1)
            else:
                values[last_name(node.target)] = _plain(default)
    return values


def _default(node: ast.expr | None) -> ast.expr | None:
    """Returns the expression inside `field(default=...)` or `field(default_factory=...)`."""
    if not isinstance(node, ast.Call) or last_name(node.func) != "field":
        return node
    given = keywords(node)
    value = given.get("default") or given.get("default_factory")
    return value.body if isinstance(value, ast.Lambda) else value


def _plain(node: ast.expr | None) -> Any:
    """Returns a default as YAML would hold it. One that needs running the code is null."""
    if node is None or last_name(node) == "MISSING":
        return "???"
    if isinstance(node, ast.List | ast.Tuple):
        return list(map(_plain, node.elts))
    if isinstance(node, ast.Dict):
        pairs = zip(node.keys, node.values, strict=True)
        return {str(literal(key)): _plain(value) for key, value in pairs}
    value = literal(node)
    return value if isinstance(value, str | int | float) else None
