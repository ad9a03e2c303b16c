"""Lists, finds and deletes the folders of runs."""

import os
import shutil
from collections.abc import Generator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ...triage.core.errors import UserError
from ..host.storage import home
from .record import Run


class Listing(NamedTuple):
    runs: list[Run]  # newest first
    problems: list[str]  # a message for each folder that could not be read


class RunStore:
    def __init__(self) -> None:
        self.folder = home() / "runs"
        self._live = self.folder.with_name("live")  # an empty file for each run that may be live
        self._settled: dict[str, tuple[int, Run]] = {}  # ended runs, and when their folder changed
        self._changed: int | None = None

    def listing(self) -> Listing:
        runs: list[Run] = []
        problems: list[str] = []
        changed = _changed(self.folder)
        is_same, self._changed = changed == self._changed, changed
        for name in self._names():
            stamp, run = self._settled.get(name, (None, None))
            if not run or not (is_same or stamp == _changed(self.folder / name)):
                stamp = _changed(folder := self.folder / name)
                try:
                    run = Run.load(folder)
                except UserError as error:
                    problems += [str(error)] if _changed(folder) else []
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
        self._live.mkdir(mode=0o700, exist_ok=True)
        (self._live / run_id).touch()

    def unmark_live(self, run_id: str) -> None:
        (self._live / run_id).unlink(missing_ok=True)

    def marked_live(self) -> list[str]:
        """Returns the ids of the runs that may be live, without reading all the others."""
        return sorted(marker.name for marker in self._live.glob("*"))

    @contextmanager
    def locked(self) -> Generator[None]:
        """Locks for whatever hands out GPUs, or writes a run's state in its supervisor's place."""
        import fcntl  # not on Windows, where runs are only listed

        with self.folder.with_name("lock").open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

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
            raise UserError(f"{run.name} is {run.status}. Stop it first.")
        if run.output and Path(run.output).is_relative_to(run.folder):
            raise UserError(f"{run.name} keeps checkpoints inside {run.folder}. Move them first.")
        gone = run.folder.rename(run.folder.with_name(f".{run.id}"))  # so that no reader meets half
        shutil.rmtree(gone, ignore_errors=True)
        self.unmark_live(run.id)
        ray_folder = Path(run.added_env.get("RAY_TMPDIR", ""))
        if ray_folder.match("/tmp/tm-*"):
            shutil.rmtree(ray_folder, ignore_errors=True)


def _changed(folder: Path) -> int:
    with suppress(OSError):
        return folder.stat().st_mtime_ns
    return 0


def matches(run: Run, words: list[str]) -> bool:
    text = " ".join(
        [run.name, run.id, run.status, run.note, run.policy.sweep or "", *run.settings.command]
    ).casefold()
    return all(word.casefold() in text for word in words)
