"""Finds the file of this machine that a traceback's path stands for."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ....triage.core.errors import UserError
from ....triage.parsing.frames import Frame
from ...host.app_log import logged
from ...host.environment import find_program
from ...host.probes import packages
from ...options.config import Config
from ...options.program_source import Module, read_module
from ...settings import Settings

_INSTALLED = re.compile(r"(?:^|/)(?:(?:site|dist)-packages|lib/python[\d.]+|Lib)/")
_MOST_PARTS = 16
_MOST_PACKAGES = 60


@dataclass
class SourceFiles:
    """Reads Python files inside the projects and the environment, and no others.

    Only a run of our own has `direct`, since only its paths are known to be this machine's.
    """

    projects: Sequence[Path] = ()
    environment: Settings | None = None
    direct: Callable[[str], Path] | None = None
    _packages: dict[str, Path | None] = field(default_factory=dict[str, Path | None])

    @classmethod
    def of_run(cls, config: Config) -> SourceFiles:
        """A job on a cluster runs a copy of its folder, so the folder is searched too."""
        return cls([Path(config.settings.folder).absolute()], direct=config.path)

    def prepare(self, frames: Sequence[Frame]) -> None:
        """Asks the interpreter once where the packages in these paths are. It imports none."""
        if not self.environment:
            return
        names = (name for frame in reversed(frames) for name in _package_names(frame.path))
        wanted = [name for name in dict.fromkeys(names) if name not in self._packages]
        if wanted := wanted[:_MOST_PACKAGES]:
            with logged("find the packages of a traceback", UserError):
                folders = packages(self.environment, wanted).folders
                self._packages |= {name: _home_of(name, folders.get(name)) for name in wanted}

    def candidates(self, frame: Frame) -> Iterator[Module]:
        """Yields the files that may be the frame's, the likeliest first."""
        if self.direct and (module := read_module(self.direct(frame.path))).text:
            yield module
            return
        parts, is_installed = _parts(frame.path)
        installed = list(self._in_environment(parts, is_installed=is_installed))
        own = list(self._in_projects(parts, is_installed=is_installed))
        for path in dict.fromkeys([*installed, *own] if is_installed else [*own, *installed]):
            if module := self.read(path):
                yield module

    def read(self, path: Path) -> Module | None:
        """Returns None for a file that is absent, or that lies outside what may be read."""
        if not self.direct and not self._is_inside(path):
            return None
        module = read_module(path)
        return module if module.text else None

    def _is_inside(self, path: Path) -> bool:
        real = Path(os.path.realpath(path))
        roots = [*self.projects, *filter(None, self._packages.values()), *self._site_folders]
        return real.suffix == ".py" and any(real.is_relative_to(_real(root)) for root in roots)

    def _in_projects(self, parts: list[str], *, is_installed: bool) -> Iterator[Path]:
        """An installed package's file counts only under its whole name, as in a checkout of it."""
        for start in range(min(1, len(parts)) if is_installed else len(parts)):
            for project in self.projects:
                yield project.joinpath(*parts[start:])
                yield project.joinpath("src", *parts[start:])

    def _in_environment(self, parts: list[str], *, is_installed: bool) -> Iterator[Path]:
        for at, name in enumerate(parts[:1] if is_installed else parts[:-1]):
            if home := self._packages.get(name.removesuffix(".py")):
                yield home.joinpath(*parts[at + 1 :])
        if is_installed and parts:  # a namespace package has no folder of its own
            yield from (folder.joinpath(*parts) for folder in self._site_folders)

    @cached_property
    def _site_folders(self) -> list[Path]:
        if self.environment and self.environment.python:
            with suppress(UserError):  # a run's interpreter may be gone
                python = find_program(self.environment.python, "interpreter", self.environment)
                return sorted(python.parent.parent.glob("lib/python3*/*-packages"))
        return []


def _real(root: Path) -> Path:
    """A folder may be a link to a checkout, but a linked file does not open up its target."""
    if root.suffix == ".py":
        return Path(os.path.realpath(root.parent), root.name)
    return Path(os.path.realpath(root))


def _home_of(name: str, folder: str | None) -> Path | None:
    """Returns a package's folder, or the one file of a module that has none."""
    if not folder:
        return None
    return Path(folder) if Path(folder).name == name else Path(folder, f"{name}.py")


def _parts(path: str) -> tuple[list[str], bool]:
    """Returns a path's parts below the folder that it is installed in, and whether there is one."""
    *above, inside = _INSTALLED.split(re.sub(r"/+", "/", path))
    inside = re.sub(r"^(?:site|dist)-packages/", "", inside)
    parts = os.path.normpath(inside).split("/")
    if "\0" in inside or not inside.endswith(".py"):
        return [], False
    return [part for part in parts if part not in {"", ".."}][-_MOST_PARTS:], bool(above)


def _package_names(path: str) -> list[str]:
    parts, is_installed = _parts(path)
    names = [part.removesuffix(".py") for part in parts[:1]] if is_installed else parts[:-1]
    return [name for name in names if name.isidentifier()]
