"""Reads what one Python file imports, calls and leaves undefined."""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

from pyflakes import checker, messages

from ...options.program_source import Module, keywords, last_name, literal
from .reachability import AS_SCRIPT, ON_IMPORT, Place, places_in, runs_when_called

# Code with one of these may bind names that its source does not show.
_MAKES_NAMES = re.compile(r"\b(?:globals|locals|vars)\(\)|\bexec\(|sys\.modules\[|\b__path__\b")
_ADDS_BUILTINS = re.compile(r"setattr\(\s*_*builtins|builtins_*(?:\.\w+|\[.*\]) *=[^=]|\binstall\(")
_PATH_CHANGES = {"sys.path", "sys.meta_path", "sys.modules", "site.addsitedir"}
_PATH_PACKAGES = {"rootutils", "pyrootutils", "autoroot", "autorootcwd"}
_COMMAND_RUNNERS = {"system", "run", "call", "check_call", "check_output", "Popen", "main"}
_GPU_DEVICE = re.compile(r"cuda(?::\d+)?")


class Import(NamedTuple):
    module: str  # a relative one starts with its dots
    name: str | None  # what `from` takes out of it
    bound_as: str
    line: int
    place: Place


class Use(NamedTuple):
    text: str
    line: int
    place: Place


class FileFacts:
    """Building it may raise RecursionError for deeply nested code."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.makes_names = bool(_MAKES_NAMES.search(module.text))
        self.adds_builtins = bool(_ADDS_BUILTINS.search(module.text))
        self._places = places_in(module.tree)
        self.imports = list(self._imports())
        self.undefined = list(self._undefined())
        self.calls = [
            (node, place) for node, place in self._places.items() if isinstance(node, ast.Call)
        ]

    def _imports(self) -> Iterator[Import]:
        for node, place in self._places.items():
            if isinstance(node, ast.Import):
                for alias in node.names:
                    yield Import(alias.name, None, alias.asname or alias.name, node.lineno, place)
            elif isinstance(node, ast.ImportFrom):
                module = "." * node.level + (node.module or "")
                for alias in node.names:
                    yield Import(module, alias.name, alias.asname or alias.name, node.lineno, place)

    def _undefined(self) -> Iterator[Use]:
        names = {
            (node.lineno, node.col_offset): Use(node.id, node.lineno, place)
            for node, place in self._places.items()
            if isinstance(node, ast.Name)
        }
        checked = checker.Checker(self.module.tree, str(self.module.path), withDoctest=False)
        for message in checked.messages:
            is_wanted = isinstance(message, messages.UndefinedName | messages.UndefinedLocal)
            if is_wanted and (use := names.get((message.lineno, message.col))):
                yield use

    @cached_property
    def bindings(self) -> Counter[str]:
        """Returns how often each name is bound, in any scope."""
        names = [item.bound_as.partition(".")[0] for item in self.imports]
        for node in self._places:
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                names.append(node.name)
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                names.append(node.id)
            elif isinstance(node, ast.arg):
                names.append(node.arg)
        return Counter(names)

    def may_have(self, name: str) -> bool:
        is_open = self.makes_names or "*" in self.bindings or "__getattr__" in self.bindings
        return is_open or name in self.bindings or name.startswith("__")

    def called_owner(self, name: str) -> str | None:
        """Returns the function that a call of this name of the module surely runs."""
        for node in self.module.tree.body if self.bindings[name] == 1 else ():
            if isinstance(node, ast.ClassDef) and node.name == name:
                return f"{name}.__init__"
            if isinstance(node, ast.FunctionDef) and node.name == name and runs_when_called(node):
                return name
        return None

    @cached_property
    def path_changers(self) -> set[str]:
        """Returns the owners of the code that may change where modules are found."""
        return {place.owner for node, place in self._places.items() if _changes_path(node)}

    def changes_path(self, *, is_entry: bool) -> bool:
        owners = self.path_changers
        return bool(owners if is_entry else owners & {ON_IMPORT, AS_SCRIPT})

    def gpu_uses(self) -> Iterator[Use]:
        for call, place in self.calls:
            if _needs_gpu(call):
                yield Use(last_name(call.func), call.lineno, place)


@lru_cache(maxsize=256)
def facts_of(module: Module) -> FileFacts | None:
    """Returns None for a file that is too large, too deeply nested, or cannot be parsed."""
    try:
        return FileFacts(module) if module.is_parsed else None
    except RecursionError:
        return None


def _changes_path(node: ast.AST) -> bool:
    match node:
        case ast.Attribute(value=ast.Name(id=owner)):
            return f"{owner}.{node.attr}" in _PATH_CHANGES
        case ast.ImportFrom(module=str(owner)):
            names = {f"{owner}.{alias.name}" for alias in node.names}
            return owner in _PATH_PACKAGES or not names.isdisjoint(_PATH_CHANGES)
        case ast.Import():
            return any(alias.name in _PATH_PACKAGES for alias in node.names)
        case ast.Call() if last_name(node.func) in _COMMAND_RUNNERS:
            return bool(re.search(r"\bpip\b", ast.unparse(node)))
        case _:
            return False


def _needs_gpu(call: ast.Call) -> bool:
    name, given = last_name(call.func), keywords(call, "first")
    if name == "init_process_group":
        return literal(given.get("backend") or given.get("first")) == "nccl"
    if name in {"Trainer", "Fabric"}:
        return literal(given.get("accelerator")) in ("gpu", "cuda")
    if not isinstance(call.func, ast.Attribute):
        return False
    if name == "set_device":
        return last_name(call.func.value) == "cuda"
    if name == "to":
        return bool(_GPU_DEVICE.fullmatch(str(literal(given.get("device") or given.get("first")))))
    return name == "cuda"
