"""Finds which package of an environment defines a class or a function, by reading its source."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ....triage.core.errors import UserError
from ...host.overlays.installed import Installed
from ...host.overlays.project import project_root
from ...host.probes import package_folder
from ...host.small_files import exists, read_small
from ...settings import Settings

_MOST_FILES = 4000  # of one package; the largest have about 3,000
_MOST_FOLDERS = 2000
_MOST_PACKAGES = 8
_IMPORTED = re.compile(r"(?m)^\s*(?:from|import) (\w+)")


class Definitions:
    """Reads only inside the project and the interpreter's packages, wherever a log points."""

    def __init__(self, settings: Settings, installed: Installed) -> None:
        self._settings, self._installed = settings, installed

    def folder_of(self, module: str | None) -> Path | None:
        """Returns where a top-level module is. None stands for the project's own code."""
        if module is None:
            return project_root(self._settings.folder)
        for place in dict.fromkeys(item.folder for item in self._installed.distributions.values()):
            if exists(file := Path(place, f"{module}.py")):
                return file
        with suppress(UserError):
            return package_folder(self._settings, module)
        return None

    def source_of(self, path: str, module: str | None) -> str:
        """Returns this environment's copy of a file that a traceback names."""
        folder = self.folder_of(module)
        if not folder or folder.suffix == ".py" or ".." in Path(path).parts:
            return read_small(folder) if folder else ""
        if module:
            return read_small(folder / path.rpartition(f"/{module}/")[2].lstrip("/"))
        file = Path(self._settings.folder, path).absolute()
        return read_small(file if file.is_relative_to(folder) else folder / file.name)

    def definers(
        self, name: str, source: str, asker: str | None, nearby: Iterable[str]
    ) -> Iterator[str | None]:
        """Yields the modules that define it, likeliest first. `source` is the asking file's."""
        pattern = re.compile(rf"(?m)^(?:class|def|async def) {re.escape(name)}\b")
        if pattern.search(source):
            yield asker
        by_name = rf"(?m)^\s*from (\w+)[\w.]* import (?:\([^)]*|.*)\b{re.escape(name)}\b"
        modules = [*re.findall(by_name, source), asker, *nearby, *_IMPORTED.findall(source)]
        wanted = (item for item in dict.fromkeys(modules) if self._is_searched(item, asker))
        for module in islice(wanted, _MOST_PACKAGES):
            texts = map(read_small, _source_files(self.folder_of(module)))
            if any(name in text and pattern.search(text) for text in texts):
                yield module

    def _is_searched(self, module: str | None, asker: str | None) -> bool:
        is_installed = module in self._installed.modules and module not in sys.stdlib_module_names
        return module == asker or is_installed


def _source_files(place: Path | None) -> Iterator[Path]:
    if place is None or place.suffix == ".py":
        return iter([place] if place else [])
    return islice(_walk(place), _MOST_FILES)


def _walk(top: Path) -> Iterator[Path]:
    for folder, inner, files in islice(os.walk(top), _MOST_FOLDERS):
        is_environment = "pyvenv.cfg" in files or "conda-meta" in inner
        skipped = (".", "__pycache__", "site-packages")
        inner[:] = [] if is_environment else sorted(n for n in inner if not n.startswith(skipped))
        yield from (Path(folder, name) for name in files if name.endswith(".py"))
