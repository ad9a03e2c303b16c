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

from ..host.small_files import read_small
from ..runs.members import recorded_members
from ..runs.record import Run
from ..runs.store import RunStore

_VERSION = re.compile(r"version_\d+")
_PROCESS_OF_EVENTS = re.compile(r"events\.out\.tfevents\.\d+\..*\.(\d+)\.\d+")
_SLACK_SECONDS = 0.1  # a run's start is recorded just after its process has begun
_RANKS_APART_SECONDS = 15


class _Launch(NamedTuple):
    """Describes the folder that one launch made."""

    path: Path
    first_write: float
    last_write: float
    processes: set[int]  # that wrote TensorBoard's files in it
    overrides: str  # as Hydra recorded them


class OwnFiles:
    """Where a file could as well be another run's, it counts for neither."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._own_folders: dict[Path, set[Path]] = {}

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
        if folder.parent not in self._own_folders:
            self._own_folders[folder.parent] = self._own_launches(folder.parent)
        return folder in self._own_folders[folder.parent]

    def _own_launches(self, parent: Path) -> set[Path]:
        launches = list(_launches(parent, self._run.started))
        if not (own := _first_launch(self._run, launches)):
            return set()
        rivals = self._rivals(parent)
        is_disputed = any(_first_launch(rival, launches) == own for rival in rivals)
        if is_disputed and not own.processes & _processes(self._run):
            return set()
        # Hydra names its folder by the second in which each rank starts.
        of_other_ranks = {
            launch.path
            for launch in launches
            if own.overrides and launch.overrides == own.overrides
            if abs(launch.first_write - own.first_write) < _RANKS_APART_SECONDS
            if _was_live(self._run, launch.first_write)
            if not any(_was_live(rival, launch.first_write) for rival in rivals)
        }
        return {own.path, *of_other_ranks}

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
                files = list(islice(folder.iterdir(), 200))
                # Hydra rewrites its files at each start, also in a folder that it used before.
                times = [
                    file.lstat().st_mtime for file in list(folder.glob(".hydra/*.yaml")) or files
                ]
                if max(times) >= since - _SLACK_SECONDS:
                    names = (_PROCESS_OF_EVENTS.fullmatch(file.name) for file in files)
                    processes = {int(name[1]) for name in names if name}
                    overrides = read_small(folder / ".hydra/overrides.yaml")
                    yield _Launch(folder, min(times), max(times), processes, overrides)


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
