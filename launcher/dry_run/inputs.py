"""Remembers the files that a dry run's result depends on, to tell when it is stale."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from ...triage.core.errors import UserError
from ...triage.core.roles import Role
from ..host.environment import find_program
from ..host.small_files import stamp
from ..options.config import Config, Unknown
from ..settings import Settings

# Native code reads some of these, which the dry run's own process does not notice.
_INPUT_ROLES = (Role.MODEL, Role.TRAIN_FILES, Role.VAL_FILES, Role.REWARD_FILE, Role.PLUGINS)
_MOST_PER_FOLDER = 200
_CHANGED = -1  # no file has this stamp


@dataclass(frozen=True)
class Inputs:
    settings: Settings
    stamps: dict[Path, int | None]

    def is_for(self, settings: Settings) -> bool:
        return replace(settings, trusted=self.settings.trusted) == self.settings

    def why_stale(self, settings: Settings) -> str | None:
        """Returns a sentence on what has changed since the dry run began, or None."""
        if not self.is_for(settings):
            return "The settings have changed."
        changed = (path for path, old in self.stamps.items() if stamp(path) != old)
        if path := next(changed, None):
            is_packages = path.name.endswith("-packages")
            return "The packages have changed." if is_packages else f"{path.name} has changed."
        return None


def inputs_of(config: Config, read: Iterable[str], began_ns: int, ended_ns: int) -> Inputs:
    """Takes the files that the program opened. One that changed meanwhile counts as stale."""
    # What it wrote is gone with the scratch folder, and a folder changes with any file in it.
    opened = (Path(name) for name in read if "/tm-dry-" not in name and not os.path.isdir(name))  # noqa: PTH112
    stamps: dict[Path, int | None] = {}
    for path in (*opened, *_named(config), *_packages(config.settings)):
        now = stamp(path)
        stamps[path] = _CHANGED if now and began_ns <= now <= ended_ns else now
    return Inputs(config.settings, stamps)


def _named(config: Config) -> Iterator[Path]:
    yield from (file.path for file in config.files)
    for role in (*_INPUT_ROLES, Role.SCRIPT):
        with suppress(Unknown, OSError, ValueError):
            for path in map(config.home_path, config.texts(role)):
                yield path
                yield from islice(path.iterdir(), _MOST_PER_FOLDER) if path.is_dir() else ()


def _packages(settings: Settings) -> Iterator[Path]:
    with suppress(UserError):
        if settings.python:
            python = find_program(settings.python, "interpreter", settings)
            yield from python.parent.parent.glob("lib/python3*/*-packages")
