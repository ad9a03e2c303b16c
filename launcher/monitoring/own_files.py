"""Tells a run's own files from those of other runs that write to the same folders.

Lightning and Hydra give each launch a new folder, whose name only the run knows.
"""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ..runs.members import recorded_members
from ..runs.record import Run
from ..runs.store import RunStore

_VERSION = re.compile(r"version_\d+")
_PROCESS_OF_EVENTS = re.compile(r"events\.out\.tfevents\.\d+\..*\.(\d+)\.\d+")
_SLACK_SECONDS = 0.1  # a run's start is recorded just after its process has begun


class _Launch(NamedTuple):
    """Describes the folder that one launch made."""

    path: Path
    first_write: float
    last_write: float
    processes: set[int]  # that wrote TensorBoard's files in it


class OwnFiles:
    """Where a file could as well be another run's, it counts for neither."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._own_launches: dict[Path, Path | None] = {}

    def includes(self, path: Path) -> bool:
        try:
            written = path.lstat().st_mtime
        except OSError:
            return False
        if not _was_live(self._run, written):
            return False
        if folder := launch_folder(path, Path(self._run.settings.folder)):
            return self.owns(folder)
        return not any(_was_live(rival, written) for rival in self._rivals(path))

    def owns(self, folder: Path) -> bool:
        """Returns whether the run made this folder, which `launch_folder` gave."""
        if folder.parent not in self._own_launches:
            self._own_launches[folder.parent] = self._own_launch(folder.parent)
        return self._own_launches[folder.parent] == folder

    def _own_launch(self, parent: Path) -> Path | None:
        launches = list(_launches(parent, self._run.started))
        own = _first_launch(self._run, launches)
        if not own or own.processes & _processes(self._run):
            return own and own.path
        is_disputed = any(_first_launch(rival, launches) == own for rival in self._rivals(parent))
        return None if is_disputed else own.path

    def _rivals(self, path: Path) -> list[Run]:
        """Returns the runs that may write there too, unless this run's output is the closer one."""
        own = _output(self._run)
        return [
            other
            for other in self._simultaneous
            if path.is_relative_to(_output(other))
            and (other.output or _scripts(other) == _scripts(self._run))
            and (_output(other).is_relative_to(own) or not path.is_relative_to(own))
        ]

    @cached_property
    def _simultaneous(self) -> list[Run]:
        run = self._run
        return [
            other
            for other in RunStore().listing().runs
            if other.id != run.id and not other.state.is_queued
            if other.started < _end(run) and run.started < _end(other)
        ]


def launch_folder(path: Path, working_folder: Path) -> Path | None:
    """Returns the outermost folder around a file that Hydra or Lightning made for one launch."""
    inside = (folder for folder in path.parents if not working_folder.is_relative_to(folder))
    return next(filter(_is_launch_folder, reversed(list(inside))), None)


def _is_launch_folder(folder: Path) -> bool:
    return bool(_VERSION.fullmatch(folder.name)) or os.path.isdir(folder / ".hydra")  # noqa: PTH112 (never raises)


def _launches(parent: Path, since: float) -> Iterator[_Launch]:
    with suppress(OSError):
        for folder in filter(_is_launch_folder, parent.iterdir()):
            with suppress(OSError, ValueError):
                # Hydra rewrites its files at each start, also in a folder that it used before.
                settings = list(folder.glob(".hydra/*.yaml"))
                files = settings or list(islice(folder.iterdir(), 200))
                times = [file.lstat().st_mtime for file in files]
                names = (_PROCESS_OF_EVENTS.fullmatch(file.name) for file in files)
                if max(times) >= since - _SLACK_SECONDS:
                    yield _Launch(folder, min(times), max(times), {int(n[1]) for n in names if n})


def _first_launch(run: Run, launches: list[_Launch]) -> _Launch | None:
    """Returns the folder that names one of its processes, or else the first made while it ran."""
    fitting = [
        launch
        for launch in launches
        if _was_live(run, launch.first_write) and _was_live(run, launch.last_write)
    ]
    processes = _processes(run)
    named = [launch for launch in fitting if launch.processes & processes]
    return min(named or fitting, key=lambda launch: launch.first_write, default=None)


def _processes(run: Run) -> set[int]:
    return {item.pid for item in (*recorded_members(run.folder), run.state.trainer) if item}


def _was_live(run: Run, moment: float) -> bool:
    return run.started - _SLACK_SECONDS <= moment <= _end(run) + _SLACK_SECONDS


def _end(run: Run) -> float:
    return run.state.ending.time if run.state.ending else time.time()


def _output(run: Run) -> Path:
    return Path(run.output or run.settings.folder)


def _scripts(run: Run) -> list[str]:
    return [word for word in run.settings.command if word.endswith(".py")]
