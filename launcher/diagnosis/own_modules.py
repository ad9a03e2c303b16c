"""Tells what a script imports, and whether a module is the project's own or a misspelt one."""

import ast
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ...triage.core.near_misses import closest
from ...triage.core.package_names import package_table
from ..host.overlays.project import project_root
from ..host.small_files import exists, read_small

_MOST_FOLDERS = 400
_MOST_ENTRIES = 500
_DEEPEST = 3
_SIMILARITY = 0.8


def folder_with(module: str, folder: str, *, is_published: bool) -> Path | None:
    """Returns the project's folder from which the module could be imported.

    Where a published package has the name, only a checkout of that package counts: a project's
    `tools/evaluate.py` is not what `import evaluate` means.
    """
    root, inside = project_root(folder), module.replace(".", "/")
    if is_published:
        places = (Path(folder).absolute(), root, root / "src")
        return next((place for place in places if exists(place / inside / "__init__.py")), None)
    return next((place for place in _folders(folder) if _holds(place / inside)), None)


def module_meant(module: str, folder: str, installed: Iterable[str]) -> str | None:
    """Returns the module that the name is most likely a misspelling of."""
    parent, _, last = module.rpartition(".")
    places = [place / parent.replace(".", "/") for place in _folders(folder)]
    groups = [{name for place in places for name in _modules_in(place)}]
    if not parent:
        known = {name.replace("-", "_") for name in package_table().same_name}
        groups += [{*installed, *sys.stdlib_module_names}, known]
    for names in groups:
        # A longer name, such as `torch_tools`, is another package and not a slip of the hand.
        alike = (name for name in names if name != last and abs(len(name) - len(last)) <= 1)
        if meant := closest(last, alike, _SIMILARITY):
            return module.removesuffix(last) + meant
    return None


def imports_of(script: Path) -> Iterator[str]:
    """Yields the modules that the script imports at its top level, whatever happens."""
    with suppress(SyntaxError, ValueError, RecursionError):
        for node in ast.parse(read_small(script)).body:
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


def _folders(folder: str) -> list[Path]:
    """Returns the project's folders, nearest first, without environments and hidden ones."""
    start = Path(folder).absolute()
    found = level = list(dict.fromkeys([start, project_root(folder)]))
    for _ in range(_DEEPEST):
        inner = (item for place in level for item in _entries(place) if _is_source_folder(item))
        level = list(islice(inner, _MOST_FOLDERS))
        found = [*found, *level]
    # A script in a project's subfolder is often started there, with the modules one level up.
    return list(dict.fromkeys([*found, start.parent]))


def _is_source_folder(path: Path) -> bool:
    is_environment = exists(path / "pyvenv.cfg") or exists(path / "conda-meta")
    return not path.name.startswith((".", "__")) and not is_environment and os.path.isdir(path)  # noqa: PTH112 (never raises)


def _holds(module: Path) -> bool:
    return exists(Path(f"{module}.py")) or any(item.suffix == ".py" for item in _entries(module))


def _modules_in(folder: Path) -> Iterator[str]:
    for item in _entries(folder):
        if item.suffix == ".py" or (not item.suffix and exists(item / "__init__.py")):
            yield item.stem


def _entries(folder: Path) -> list[Path]:
    with suppress(OSError, ValueError), os.scandir(folder) as entries:
        return sorted(folder / entry.name for entry in islice(entries, _MOST_ENTRIES))
    return []
