"""Reads which names one release of a package has, from its wheel. It imports nothing of it."""

from __future__ import annotations

import ast
import re
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from packaging.utils import parse_wheel_filename

_DEFINITION = re.compile(r"\n(?:class|def|async def) (\w+)")
_ALL = re.compile(r"\n__all__ = \[([^\]]*)\]")
_QUOTED = re.compile(r"""["'](\w+)["']""")
_OWN_ATTRIBUTE = re.compile(r"""self\.(\w+)(?:: [^=\n]+)?(?: =|, self\.)|register_\w+\(\s*"(\w+)""")
_MOST_HOMES = 3  # of the namesakes, these are taken for one

Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass
class Definition:
    """Holds a class's members, or a function's `(parameter)` and `->length` of its tuple."""

    parts: set[str] = field(default_factory=set[str])
    bases: list[str] = field(default_factory=list[str])
    has_own_constructor: bool = False


@dataclass
class Module:
    names: set[str] = field(default_factory=set[str])
    stars: list[tuple[int, str]] = field(default_factory=list[tuple[int, str]])
    definitions: dict[str, Definition] = field(default_factory=dict[str, Definition])


# Most files do not change between releases, so these are kept by each file's checksum.
_modules: dict[tuple[str, int], Module] = {}
_outlines: dict[tuple[str, int], tuple[list[str], list[str] | None]] = {}


class Release:
    def __init__(self, wheel: Path, top: str) -> None:
        self.version = parse_wheel_filename(wheel.name)[1]
        self._archive = zipfile.ZipFile(wheel)
        self._files: dict[str, zipfile.ZipInfo] = {}
        self._names: dict[str, set[str]] = {}
        for item in sorted(self._archive.infolist(), key=lambda item: item.filename):
            path = Path(item.filename)
            is_template = path.name.startswith("modular_") and top == "transformers"
            if path.parts[0] == top and path.suffix in {".py", ".pyi"} and not is_template:
                module = ".".join(path.with_suffix("").parts).removesuffix(".__init__")
                self._files.setdefault(module, item)

    @cached_property
    def modules(self) -> set[str]:
        """Returns the modules and their folders, which need no `__init__.py`."""
        splits = (module.split(".") for module in self._files)
        return {".".join(parts[: at + 1]) for parts in splits for at in range(len(parts))}

    @cached_property
    def homes(self) -> dict[str, list[str]]:
        """Returns the modules that define each class and function."""
        found: dict[str, list[str]] = {}
        for module in self._files:
            for name in dict.fromkeys(self._outline(module)[0]):
                found.setdefault(name, []).append(module)
        return found

    def texts(self) -> Iterator[str]:
        return map(self._text, self._files)

    def names_in(self, module: str) -> set[str]:
        if module not in self._names:
            names = self._names[module] = set[str]()
            if module in self._files:
                parsed = self._parsed(module)
                names |= parsed.names
                for level, target in parsed.stars:
                    names |= self._exported(self._absolute(module, level, target))
        return self._names[module]

    def parts_of(self, name: str, seen: tuple[str, ...] = ()) -> set[str] | None:
        """Returns those of a definition with what it inherits, or None if there is none."""
        if name in seen or not (definitions := self._definitions(name)):
            return None
        parts: set[str] = set()
        for definition in definitions:
            parts |= definition.parts
            for base in definition.bases:
                inherited = self.parts_of(base, (*seen, name)) or set()
                if definition.has_own_constructor:
                    inherited = {part for part in inherited if not part.startswith(".__init__(")}
                parts |= inherited
        return parts

    def bases_of(self, name: str) -> set[str]:
        return {base for item in self._definitions(name) for base in item.bases} - {name}

    def _definitions(self, name: str) -> list[Definition]:
        # A stand-in for a missing backend has the class's name and nothing else.
        homes = [module for module in self.homes.get(name, ()) if "dummy" not in module]
        found = (self._parsed(module).definitions.get(name) for module in homes[:_MOST_HOMES])
        return [item for item in found if item]

    def _exported(self, module: str) -> set[str]:
        if module not in self._files:
            return set()
        listed = self._outline(module)[1]
        if listed is None or self._is_package(module):
            return self.names_in(module)
        return set(listed)

    def _absolute(self, module: str, level: int, target: str) -> str:
        if not level:
            return target
        parts = module.split(".") + (["__init__"] if self._is_package(module) else [])
        return ".".join(filter(None, [*parts[:-level], target]))

    def _is_package(self, module: str) -> bool:
        return "__init__" in self._files[module].filename

    def _text(self, module: str) -> str:
        return self._archive.read(self._files[module]).decode(errors="replace")

    def _outline(self, module: str) -> tuple[list[str], list[str] | None]:
        """Returns what it defines and its `__all__`, far more quickly than parsing would."""
        key = module, self._files[module].CRC
        if key not in _outlines:
            text = "\n" + self._text(module)
            listed = _ALL.search(text)
            _outlines[key] = _DEFINITION.findall(text), listed and _QUOTED.findall(listed[1])
        return _outlines[key]

    def _parsed(self, module: str) -> Module:
        key = module, self._files[module].CRC
        if key not in _modules:
            _modules[key] = _parse(self._text(module), is_package=self._is_package(module))
        return _modules[key]


def _parse(text: str, *, is_package: bool) -> Module:
    module, lines = Module(), text.split("\n")
    with warnings.catch_warnings(action="ignore"):
        try:
            tree = ast.parse(text)
        except SyntaxError:  # written for a newer Python; any word may be one of its names
            return Module(set(re.findall(r"\w+", text)))
    has_lookup = "\ndef __getattr__" in text
    if has_lookup:
        module.names.update(_QUOTED.findall(text))
    for node in _statements(tree.body, is_lazy=is_package or has_lookup):
        module.names.update(_bound_by(node))
        if isinstance(node, ast.ImportFrom) and node.names[0].name == "*":
            module.stars.append((node.level, node.module or ""))
        elif isinstance(node, ast.ClassDef):
            module.definitions[node.name] = _class(node, lines)
        elif isinstance(node, Function):
            module.definitions[node.name] = Definition(set(_signature(node)))
    return module


def _statements(body: list[ast.stmt], *, is_lazy: bool) -> Iterator[ast.stmt]:
    """Yields those that may run on import. A lazy module lists its names for type checkers."""
    for node in body:
        if isinstance(node, ast.If):
            is_skipped = not is_lazy and ast.unparse(node.test).endswith("TYPE_CHECKING")
            inner = node.orelse if is_skipped else node.body + node.orelse
            yield from _statements(inner, is_lazy=is_lazy)
        elif isinstance(node, ast.Try):
            handled = [item for handler in node.handlers for item in handler.body]
            yield from _statements(node.body + handled + node.orelse, is_lazy=is_lazy)
        elif isinstance(node, ast.With):
            yield from _statements(node.body, is_lazy=is_lazy)
        else:
            yield node


def _bound_by(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.ClassDef | Function):
        return [node.name]
    if isinstance(node, ast.Import | ast.ImportFrom):
        return [(item.asname or item.name).partition(".")[0] for item in node.names]
    if isinstance(node, ast.Assign | ast.AnnAssign):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        inner = (item for target in targets for item in getattr(target, "elts", [target]))
        return [item.id for item in inner if isinstance(item, ast.Name)]
    return []


def _class(node: ast.ClassDef, lines: list[str]) -> Definition:
    bases = [ast.unparse(base).partition("[")[0].rpartition(".")[2] for base in node.bases]
    made = Definition(bases=bases)
    text = "\n".join(lines[node.lineno : node.end_lineno])
    made.parts.update("." + "".join(found) for found in _OWN_ATTRIBUTE.findall(text))
    fields: list[str] = []
    for item in _statements(node.body, is_lazy=True):
        made.parts.update(f".{name}" for name in _bound_by(item))
        if isinstance(item, Function):
            made.parts.update(f".{item.name}{part}" for part in _signature(item))
            if item.name == "__init__" and not item.args.kwarg:
                made.has_own_constructor = True
        elif isinstance(item, ast.AnnAssign):
            fields += _bound_by(item)
    if not made.has_own_constructor:
        made.parts.update(f".__init__({name})" for name in fields)
    return made


def _signature(node: Function) -> Iterator[str]:
    arguments = node.args
    for item in (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs):
        if item.arg not in {"self", "cls"}:
            yield f"({item.arg})"
    for decorator in map(ast.unparse, node.decorator_list):
        if "deprecate" in decorator:  # it still takes the old name, which it mentions first
            yield from (f"({name})" for name in _QUOTED.findall(decorator)[:1])
    last = node.body[-1]
    if isinstance(last, ast.Return) and isinstance(last.value, ast.Tuple):
        yield f"->{len(last.value.elts)}"
