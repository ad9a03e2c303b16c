"""Follows a Python name through imports and assignments to its definition, by reading files."""

import ast
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

_DEEPEST = 24
_LARGEST_FILE = 1 << 21
_LAST_LINE = 1 << 30
# Searching the star imports of these would read hundreds of files.
_VAST_PACKAGES = {"transformers", "torch"}

Import = ast.Import | ast.ImportFrom


class Binding(NamedTuple):
    node: ast.ClassDef | ast.expr | Import
    alias: ast.alias | None = None
    is_local: bool = False  # it is made inside a function


@dataclass(eq=False)
class Module:
    path: Path
    tree: ast.Module
    bindings: dict[str, list[Binding]] = field(default_factory=dict[str, list[Binding]])


class Definition(NamedTuple):
    """Holds a class, an assigned expression or a whole module, and the file that has it."""

    module: Module
    node: ast.ClassDef | ast.expr | ast.Module


class Sources:
    """Finds modules as an interpreter would, without importing them."""

    def __init__(self, roots: Sequence[Path], packages: Mapping[str, str]) -> None:
        self._roots, self._packages = roots, packages
        self._modules: dict[Path, Module | None] = {}

    @property
    def paths(self) -> list[Path]:
        """Returns every file that was looked for, whether it exists or not."""
        return list(self._modules)

    def read(self, path: Path) -> Module | None:
        if path not in self._modules:
            self._modules[path] = _parsed(path)
        return self._modules[path]

    def follow(
        self, module: Module, node: ast.expr, before: int = _LAST_LINE, depth: int = 0
    ) -> Definition | None:
        """Returns what a name stands for. Any other expression stands for itself."""
        if depth > _DEEPEST:
            return None
        if isinstance(node, ast.Name):
            return self._member(module, node.id, before, depth + 1)
        if isinstance(node, ast.Attribute):
            owner = self.follow(module, node.value, before, depth + 1)
            if owner and isinstance(owner.node, ast.Module):
                return self._exported(owner.module, node.attr, depth + 1)
            if owner and isinstance(owner.node, ast.ClassDef):
                value = class_constants(owner.node).get(node.attr)
                return Definition(owner.module, value) if value else None
            return None
        return Definition(module, node)

    def _member(self, module: Module, name: str, before: int, depth: int) -> Definition | None:
        """Tries the last binding first, and those inside functions after all others."""
        bindings = module.bindings.get(name, [])
        for binding in sorted(bindings, key=lambda item: (item.is_local, -item.node.lineno)):
            if binding.node.lineno < before and (found := self._bound(module, binding, depth)):
                return found
        if bindings or _VAST_PACKAGES.intersection(module.path.parts[-3:-1]):
            return None
        for binding in module.bindings.get("*", []):
            if isinstance(binding.node, ast.ImportFrom) and depth < _DEEPEST:
                source = self._source_of(module, binding.node)
                if source and (found := self._member(source, name, _LAST_LINE, depth + 4)):
                    return found
        return None

    def _bound(self, module: Module, binding: Binding, depth: int) -> Definition | None:
        node, alias = binding.node, binding.alias
        if isinstance(node, ast.ClassDef):
            return Definition(module, node)
        if isinstance(node, ast.expr):
            return self.follow(module, node, node.lineno, depth + 1)
        if alias is None or depth > _DEEPEST:
            return None
        if isinstance(node, ast.Import):
            imported = self._absolute(alias.name if alias.asname else alias.name.partition(".")[0])
            return Definition(imported, imported.tree) if imported else None
        source = self._source_of(module, node)
        return self._exported(source, alias.name, depth + 1) if source else None

    def _exported(self, module: Module, name: str, depth: int) -> Definition | None:
        if found := self._member(module, name, _LAST_LINE, depth):
            return found
        is_package = module.path.name == "__init__.py"
        inner = self._at(module.path.parent / name) if is_package else None
        return Definition(inner, inner.tree) if inner else None

    def _source_of(self, module: Module, node: ast.ImportFrom) -> Module | None:
        if not node.level:
            return self._absolute(node.module or "")
        if node.level > len(module.path.parents):
            return None
        folder = module.path.parents[node.level - 1]
        return self._at(folder.joinpath(*(node.module or "").split(".")))

    def _absolute(self, name: str) -> Module | None:
        top, *rest = name.split(".")
        places = [root / top for root in self._roots]
        if top in self._packages:  # only the script's own folder comes before an installed package
            places.insert(1, Path(self._packages[top]))
        modules = [self._at(place.joinpath(*rest)) for place in places[:2]]
        later = (self._at(place.joinpath(*rest)) for place in places[2:])
        found = next((item for item in modules if item and item.tree.body), None)
        return found or next((item for item in later if item), None) or modules[0]

    def _at(self, place: Path) -> Module | None:
        found = self.read(place / "__init__.py") or self.read(place.with_name(f"{place.name}.py"))
        if not found and place.is_dir():  # a namespace package
            return Module(place / "__init__.py", ast.Module([], []))
        return found


def class_constants(node: ast.ClassDef) -> dict[str, ast.expr]:
    """Returns what a class assigns without an annotation, such as an enum's members."""
    assignments = (item for item in node.body if isinstance(item, ast.Assign))
    return {ast.unparse(item.targets[0]): item.value for item in assignments}


def _parsed(path: Path) -> Module | None:
    with suppress(OSError, SyntaxError, ValueError, RecursionError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if path.is_file() and path.stat().st_size < _LARGEST_FILE:
            module = Module(path, ast.parse(path.read_bytes()))
            for name, binding in _bindings(module.tree, is_local=False):
                module.bindings.setdefault(name, []).append(binding)
            return module
    return None


def _bindings(parent: ast.AST, *, is_local: bool) -> Iterator[tuple[str, Binding]]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.ClassDef):
            yield node.name, Binding(node, None, is_local)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                yield alias.asname or alias.name.partition(".")[0], Binding(node, alias, is_local)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            if isinstance(target, ast.Name) and node.value:
                yield target.id, Binding(node.value, None, is_local)
        elif isinstance(node, ast.stmt | ast.ExceptHandler):
            is_function = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
            yield from _bindings(node, is_local=is_local or is_function)
