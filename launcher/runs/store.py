"""The folder of all runs."""

from pathlib import Path
from typing import NamedTuple

from ...triage.errors import UserError
from ..storage import home
from .record import Run


class Listing(NamedTuple):
    runs: list[Run]  # newest first
    problems: list[str]  # a message for each folder that could not be read


class RunStore:
    def __init__(self) -> None:
        self.folder = home() / "runs"
        self._ended: dict[Path, Run] = {}  # their records no longer change

    def listing(self) -> Listing:
        runs: list[Run] = []
        problems: list[str] = []
        for folder in self.folder.glob("[!.]*/"):
            try:
                run = self._ended.get(folder) or Run.load(folder)
            except UserError as error:
                problems.append(str(error))
                continue
            runs.append(run)
            if run.state.ending:
                self._ended[folder] = run
        return Listing(sorted(runs, key=lambda run: run.created, reverse=True), problems)

    def live(self) -> list[Run]:
        return [run for run in self.listing().runs if run.status in {"queued", "running"}]

    def find(self, reference: str) -> Run:
        """By id, by name (the newest of that name), or `last`."""
        if reference in {folder.name for folder in self.folder.glob("[!.]*/")}:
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
