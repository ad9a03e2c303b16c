"""Reads the user's program and the project's modules that it imports, without running them."""

import ast
import re
import warnings
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from stat import S_ISREG
from typing import Any

from ...triage.core.findings import EVIDENCE_LIMIT, Evidence

_LARGEST_FILE = 1 << 20
_MOST_IMPORTS = 30
_UNPARSED = ast.Module([], [])


class Module:
    """Holds one file's source. An unchanged file gives the same object each time."""

    def __init__(self, path: Path, text: str) -> None:
        self.path, self.text = path, text

    @cached_property
    def tree(self) -> ast.Module:
        """Returns the parsed source, which is empty if it cannot be parsed."""
        errors = (SyntaxError, ValueError, RecursionError, MemoryError)
        with suppress(*errors), warnings.catch_warnings(action="ignore"):
            return ast.parse(self.text)
        return _UNPARSED

    @property
    def is_parsed(self) -> bool:
        is_read = bool(self.text) or _size(self.path) == 0
        return is_read and self.tree is not _UNPARSED

    @cached_property
    def calls(self) -> list[ast.Call]:
        calls = [node for node in ast.walk(self.tree) if isinstance(node, ast.Call)]
        return sorted(calls, key=lambda call: call.lineno)

    def calls_of(self, *names: str) -> list[ast.Call]:
        """Returns the calls of the functions, methods and classes that have these names."""
        if not any(name in self.text for name in names):
            return []
        return [call for call in self.calls if last_name(call.func) in names]

    @cached_property
    def imports(self) -> list[str]:
        """Returns each dotted name that it imports. A relative one starts with its dots."""
        names: list[str] = []
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                start = "." * node.level + (f"{node.module}." if node.module else "")
                names += [start + alias.name for alias in node.names]
        return list(dict.fromkeys(names))

    def assigned(self, node: ast.expr | None) -> ast.expr | None:
        """Returns what a module's constant stands for, or else the expression itself."""
        for statement in self.tree.body if isinstance(node, ast.Name) else ():
            if isinstance(statement, ast.Assign) and node:
                names = [ast.unparse(target) for target in statement.targets]
                if ast.unparse(node) in names:
                    return statement.value
        return node

    def constant(self, node: ast.expr | None) -> ast.expr | None:
        """Returns what a name stands for, unless other code has a chance to add to it."""
        if not isinstance(node, ast.Name):
            return None
        name = node.id
        may_grow = re.search(rf"\b{name}(?:\.| *[+|]=)|^\s+{name} *=", self.text, re.MULTILINE)
        return None if may_grow else self.assigned(node)


def read_module(path: Path) -> Module:
    """Returns the file's source, which is empty unless it is a plain file of a sensible size."""
    with suppress(OSError, ValueError):
        stat = path.stat()
        if S_ISREG(stat.st_mode) and stat.st_size < _LARGEST_FILE:
            return _read(path, stat.st_mtime_ns, stat.st_size)
    return _absent(path)


def evidence_at(path: Path, line: int) -> Evidence:
    """Returns a line of a source file, for a finding about it."""
    lines = read_module(path).text.split("\n", line)[line - 1 : line]
    return Evidence(line, "".join(lines).strip()[:EVIDENCE_LIMIT], file=str(path))


def _size(path: Path) -> int | None:
    with suppress(OSError, ValueError):
        return path.stat().st_size
    return None


@lru_cache(maxsize=256)
def _read(path: Path, _changed: int, _size: int) -> Module:
    return Module(path, path.read_text(encoding="utf-8-sig", errors="replace"))


@lru_cache(maxsize=16)
def _absent(path: Path) -> Module:
    return Module(path, "")


def with_local_imports(module: Module, folder: str) -> tuple[Module, ...]:
    """Returns the module, followed by those beside it or in the working folder that it imports."""
    return (module, *map(read_module, _local_paths(module, folder)))


@lru_cache(maxsize=128)
def _local_paths(module: Module, folder: str) -> list[Path]:
    found = (module_path(name, module.path.parent, Path(folder)) for name in module.imports)
    paths = dict.fromkeys(path for path in found if path and path != module.path)
    return list(paths)[:_MOST_IMPORTS]


def module_path(name: str, beside: Path, folder: Path) -> Path | None:
    """Returns the project's file that defines a dotted name, which may end in a class's name."""
    parts = name.lstrip(".").split(".")
    dots = len(name) - len(name.lstrip("."))
    roots = [beside.joinpath(*[".."] * (dots - 1))] if dots else [beside, folder.absolute()]
    for root in roots:
        for place in (root.joinpath(*parts), root.joinpath(*parts[:-1])):
            candidates = [Path(f"{place}.py"), place / "__init__.py"] if place != root else []
            with suppress(OSError, ValueError):
                if path := next(filter(Path.is_file, candidates), None):
                    return path
    return None


def last_name(node: ast.expr | None) -> str:
    """Returns `Trainer` for `Trainer` and for `lightning.Trainer`, and else nothing."""
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""


def keywords(call: ast.Call, *positional: str) -> dict[str, ast.expr]:
    """Returns a call's arguments by name, given the names of its first parameters."""
    named = {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
    return dict(zip(positional, call.args, strict=False)) | named


def literal(node: ast.expr | None, otherwise: Any = None) -> Any:
    with suppress(ValueError, TypeError, RecursionError):
        return ast.literal_eval(node) if node else otherwise
    return otherwise
