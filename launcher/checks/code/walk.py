"""Follows a program's imports and calls through the project's own files."""

import ast
import os
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ....triage.core.package_names import is_known_package, package_of
from ...host.small_files import exists
from ...options.program_source import read_module
from .file_facts import FileFacts, Import, facts_of
from .reachability import AS_SCRIPT, ON_IMPORT, Place, Reach
from .scan import MOST_FILES, Entry, Scan, Spot

_INIT = "__init__.py"
_COMPILED = {".so", ".pyd", ".pyx", ".pyc"}
_UNKNOWN = Path(os.devnull)  # stands for a module that exists, but whose file is not known


class Walk:
    def __init__(self, entry: Entry) -> None:
        self.scan = Scan()
        # With the checker's own files, a new release of it reads the program again.
        self.watched = {*map(str, Path(__file__).parent.glob("*.py"))}
        self._roots = [Path(root) for root in entry.roots]
        self._located: dict[Path, Path | None] = {}
        self._certain: set[tuple[Path, str]] = set()  # each file's owners that surely run
        self._waiting: deque[tuple[Path, str]] = deque()
        if not (main := self._start(entry)):
            return
        self._main = main
        for owner in (ON_IMPORT, *entry.functions, *([AS_SCRIPT] if entry.is_script else [])):
            self._reach(main, owner)
        while self._waiting:
            self._follow(*self._waiting.popleft())
        self._add_possible_files()
        loaded = (facts_of(read_module(Path(name))) for name in self.scan.files)
        self._has_added_builtins = any(facts and facts.adds_builtins for facts in loaded)
        for name in self.scan.files:
            self._read(Path(name))

    def _start(self, entry: Entry) -> Path | None:
        """Returns the entry's file, and loads the packages above it."""
        if Path(entry.target).is_absolute():
            return Path(entry.target)
        chain = self._chain(entry.target, None)
        if entry.is_script and chain and chain[-1] and chain[-1].name == _INIT:
            chain = self._chain(f"{entry.target}.__main__", None)
        spot = Spot(entry.target, "", 0, is_certain=True)
        if not chain:
            self.scan.foreign_imports.append(spot)
        elif self._is_broken(chain):
            self.scan.broken_imports.append(spot)
        elif entry.taken and self._lacks(chain, entry.taken):
            self.scan.broken_imports.append(Spot(f"{entry.target}.{entry.taken}", "", 0, True))
        for path in _files(chain):
            self._reach(path, ON_IMPORT)
        return next(_files(chain[-1:]), None)

    # Where modules are.

    def _locate(self, base: Path) -> Path | None:
        """Returns a module's file, a package's `__init__.py`, or a folder that has none."""
        if base not in self._located:
            candidates = (base / _INIT, Path(f"{base}.py"), base)
            self.watched.update(map(str, candidates[:2]))
            found = next(filter(exists, candidates[:2]), None)
            if not found and os.path.isdir(base):  # noqa: PTH112 (never raises)
                found = base
            elif not found:
                self.watched.add(str(base))
            self._located[base] = found
        return self._located[base]

    def _chain(self, module: str, importer: Path | None) -> list[Path | None]:
        """Returns what each part of the name loads, ending in None if one is absent.

        The list is empty if the module is not the project's.
        """
        parts = [part for part in module.split(".") if part]
        if dots := len(module) - len(module.lstrip(".")):
            if not importer or dots > len(importer.parents):
                return []
            first = self._locate(importer.parents[dots - 1])
        else:
            top = parts.pop(0) if parts else ""
            found = [path for root in self._roots if top and (path := self._locate(root / top))]
            first = next(_files(found), None) or next(iter(found), None)
            if first and _may_be_hidden(top, first):
                return [_UNKNOWN]
        chain: list[Path | None] = [first] if first else []
        for part in parts:
            if chain and (parent := chain[-1]):
                chain.append(self._inside(parent, part))
        return chain

    def _inside(self, parent: Path, name: str) -> Path | None:
        if parent.suffix == ".py" and parent.name != _INIT:
            return None
        return self._locate((parent.parent if parent.name == _INIT else parent) / name)

    def _loaded(self, item: Import, importer: Path) -> list[Path | None]:
        """Returns the chain of an import, with the submodule that it may take."""
        chain = self._chain(item.module, importer)
        if item.name and chain and chain[-1] and (inner := self._inside(chain[-1], item.name)):
            return [*chain, inner]
        return chain

    def _is_broken(self, chain: list[Path | None]) -> bool:
        """A folder without `__init__.py` may be hidden by an installed package of its name."""
        if chain[-1] or not chain[0] or chain[0].suffix != ".py":
            return False
        packages = [facts_of(read_module(path)) for path in _files(chain)]
        is_plain = all(facts and not facts.makes_names for facts in packages)
        return is_plain and not _has_compiled_modules(chain[-2])

    # What surely runs.

    def _add(self, path: Path, *, is_certain: bool) -> bool:
        if str(path) not in self.scan.files and len(self.scan.files) >= MOST_FILES:
            self.scan.is_complete = False
            return False
        self.scan.files.setdefault(str(path), is_certain)
        self.watched.add(str(path))
        return True

    def _reach(self, path: Path, owner: str) -> None:
        if (path, owner) not in self._certain and self._add(path, is_certain=True):
            self._certain.add((path, owner))
            self._waiting.append((path, owner))

    def _follow(self, path: Path, owner: str) -> None:
        if not (facts := facts_of(read_module(path))):
            return
        here = Place(owner, Reach.CERTAIN)
        for item in facts.imports:
            for loaded in _files(self._loaded(item, path) if item.place == here else []):
                self._reach(loaded, ON_IMPORT)
        for call, place in facts.calls:
            if place == here and isinstance(call.func, ast.Name | ast.Attribute):
                self._follow_call(facts, ast.unparse(call.func))

    def _follow_call(self, facts: FileFacts, name: str) -> None:
        path = facts.module.path
        if owner := facts.called_owner(name):
            self._reach(path, owner)
        prefix, _, attribute = name.rpartition(".")
        if facts.bindings[name.partition(".")[0]] != 1:
            return
        for item in facts.imports:
            if item.bound_as == (prefix or name) and self._is_certain(path, item.place):
                chain = self._loaded(item, path) if prefix else self._chain(item.module, path)
                is_module = not item.name or chain != self._chain(item.module, path)
                function = attribute if prefix else item.name
                for source in _files(chain[-1:] if is_module or not prefix else []):
                    callee = facts_of(read_module(source))
                    if callee and function and (owner := callee.called_owner(function)):
                        self._reach(source, owner)

    def _is_certain(self, path: Path, place: Place) -> bool:
        return place.reach == Reach.CERTAIN and (path, place.owner) in self._certain

    def _add_possible_files(self) -> None:
        facts = facts_of(read_module(self._main))
        for item in facts.imports if facts else ():
            for path in _files(self._loaded(item, self._main)):
                self._add(path, is_certain=False)

    # What is wrong.

    def _read(self, path: Path) -> None:
        scan, facts = self.scan, facts_of(read_module(path))
        if not facts:
            scan.unread.append(str(path))
            return
        scan.changes_path |= facts.changes_path(is_entry=path == self._main)
        has_other_names = facts.makes_names or self._has_added_builtins
        for name, line, place in facts.undefined:
            is_certain = self._is_certain(path, place) and not has_other_names
            scan.undefined.append(Spot(name, str(path), line, is_certain, place.is_annotation))
        for name, line, place in facts.gpu_uses():
            if self._is_certain(path, place):
                scan.gpu_uses.append(Spot(name, str(path), line, is_certain=True))
        for item in facts.imports:
            self._read_import(item, path)

    def _read_import(self, item: Import, path: Path) -> None:
        is_certain = self._is_certain(path, item.place)
        # Libraries import their optional packages inside functions, so only the entry's count.
        is_likely = path == self._main and item.place.reach > Reach.GUARDED
        if not is_certain and not is_likely:
            return
        chain = self._chain(item.module, path)
        spot = Spot(item.module, str(path), item.line, is_certain)
        if not chain:
            if not item.module.startswith("."):
                self.scan.foreign_imports.append(spot)
        elif self._is_broken(chain):
            self.scan.broken_imports.append(spot)
        elif item.name and self._lacks(chain, item.name):
            name = f"{item.module.removesuffix('.')}.{item.name}"
            self.scan.broken_imports.append(Spot(name, str(path), item.line, is_certain))

    def _lacks(self, chain: list[Path | None], name: str) -> bool:
        source = next(_files(chain[-1:]), None)
        if not source or name == "*" or self._inside(source, name):
            return False
        facts = facts_of(read_module(source))
        is_compiled = source.name == _INIT and _has_compiled_modules(source)
        return bool(facts and not facts.may_have(name) and not is_compiled)


def _may_be_hidden(name: str, found: Path) -> bool:
    """Built-in modules come before the project's, and installed packages before a bare folder."""
    is_bare_folder = found.suffix != ".py"
    return name in sys.stdlib_module_names or (
        is_bare_folder and is_known_package(package_of(name))
    )


def _files(chain: Iterable[Path | None]) -> Iterator[Path]:
    return (path for path in chain if path and path.suffix == ".py")


def _has_compiled_modules(package: Path | None) -> bool:
    folder = package.parent if package and package.suffix == ".py" else package
    with suppress(OSError):
        return bool(folder) and any(path.suffix in _COMPILED for path in folder.iterdir())
    return False
