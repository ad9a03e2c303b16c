"""Lists, finds and deletes the folders of runs."""

import os
import shutil
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import NamedTuple

from ...triage.core.errors import UserError
from ..host.machine import host_folder
from ..host.storage import file_lock, home, modified
from .record import Run
from .state import LIVE_FOLDER


class Listing(NamedTuple):
    runs: list[Run]  # newest first
    problems: list[str]  # a message for each folder that could not be read


class RunStore:
    def __init__(self) -> None:
        self.folder = home() / "runs"
        # The first is for all hosts and releases. The second is safe from the first release's
        # supervisors on other hosts.
        self._markers = (self.folder.with_name(LIVE_FOLDER), host_folder() / LIVE_FOLDER)
        self._settled: dict[str, tuple[int, Run]] = {}  # ended runs, and when their folder changed
        self._changed: int | None = None

    def listing(self) -> Listing:
        runs: list[Run] = []
        problems: list[str] = []
        changed = modified(self.folder)
        is_same, self._changed = changed == self._changed, changed
        for name in self._names():
            stamp, run = self._settled.get(name, (None, None))
            if not run or not (is_same or stamp == modified(self.folder / name)):
                stamp = modified(folder := self.folder / name)
                try:
                    run = Run.load(folder)
                except UserError as error:
                    problems += [str(error)] if modified(folder) else []
                    continue
                if run.state.ending:
                    self._settled[name] = stamp, run
            runs.append(run)
        return Listing(sorted(runs, key=lambda run: run.created, reverse=True), problems)

    def _names(self) -> list[str]:
        with suppress(FileNotFoundError), os.scandir(self.folder) as entries:
            return [entry.name for entry in entries if entry.name[0] != "." and entry.is_dir()]
        return []

    def mark_live(self, run_id: str) -> None:
        for folder in self._markers:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            (folder / run_id).touch()

    def unmark_live(self, run_id: str) -> None:
        for folder in self._markers:
            with suppress(OSError):  # it is gone, or the data folder is read-only
                (folder / run_id).unlink()

    def marked_live(self) -> list[str]:
        """Returns the ids of the runs that may be live, without reading all the others."""
        names: set[str] = set()
        for folder in self._markers:
            with suppress(FileNotFoundError):
                names.update(os.listdir(folder))  # noqa: PTH208 (a hot path)
        return sorted(names)

    def changed(self) -> list[int]:
        """Returns a value that changes when a run is added, stopped or deleted."""
        return [modified(folder) for folder in (self.folder, *self._markers)]

    @property
    def is_writable(self) -> bool:
        return os.access(self.folder.parent, os.W_OK)

    def locked(self) -> AbstractContextManager[None]:
        """Locks for whatever hands out GPUs or names, or writes a state for a supervisor."""
        return file_lock(self.folder.with_name("lock"))

    def find(self, reference: str) -> Run:
        """Finds a run by id, by name (the newest of that name), or as `last`."""
        if reference in self._names():
            return Run.load(self.folder / reference)
        runs = self.listing().runs
        found = next((run for run in runs if reference in {run.name, "last"}), None)
        if found:
            return found
        if not runs:
            raise UserError("There are no runs yet. Try: trainmedic run --demo")
        raise UserError(f"No run has the id or name {reference!r}. `trainmedic list` shows them.")

    def unused_name(self, wanted: str) -> str:
        taken = {run.name for run in self.listing().runs}
        candidates = (wanted if n == 1 else f"{wanted}-{n}" for n in range(1, len(taken) + 2))
        return next(name for name in candidates if name not in taken)

    def delete(self, run: Run) -> None:
        """Deletes its record, log and samples. What the trainer wrote is elsewhere, and stays."""
        run = Run.load(run.folder)
        if run.is_live:
            where = "" if run.is_here else f" on {run.host_name}"
            raise UserError(f"{run.name} is {run.status}{where}. Stop it first.")
        if run.output and Path(run.output).is_relative_to(run.folder):
            raise UserError(f"{run.name} keeps checkpoints inside {run.folder}. Move them first.")
        self._remove(run)

    def withdraw(self, runs: Sequence[Run]) -> None:
        """Takes back new runs, unless a supervisor or a keeper has taken them meanwhile."""
        with self.locked():
            for run in runs:
                if Run.load(run.folder).state == run.state:
                    self._remove(run)

    def _remove(self, run: Run) -> None:
        try:
            gone = run.folder.rename(self.folder / f".{run.id}")  # so that no reader meets half
        except OSError as error:
            raise UserError(f"Cannot delete {run.folder}: {error.strerror}.") from None
        shutil.rmtree(gone, ignore_errors=True)
        self.unmark_live(run.id)
        ray_folder = Path(run.added_env.get("RAY_TMPDIR", ""))
        if run.is_here and ray_folder.match("/tmp/tm-*"):
            shutil.rmtree(ray_folder, ignore_errors=True)


def matches(run: Run, words: list[str]) -> bool:
    text = " ".join(
        [
            *(run.name, run.id, run.status, run.note, run.policy.sweep or ""),
            "finished with problems" if run.has_finished_with_problems else "",
            *run.settings.command,
        ]
    ).casefold()
    return all(word.casefold() in text for word in words)
