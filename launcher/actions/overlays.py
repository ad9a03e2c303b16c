"""Lists overlays with the runs that use them, and removes them."""

from pathlib import Path
from typing import NamedTuple

from ...triage.core.errors import UserError
from ..host.overlays.store import Overlay, overlay_folders, scratch_folder
from ..runs.record import Run
from ..runs.store import RunStore
from ..supervision.attendance import live_runs


class ListedOverlay(NamedTuple):
    folder: Path
    overlay: Overlay | None  # None where its record cannot be read
    problem: str | None
    runs: list[Run]

    @property
    def is_in_use(self) -> bool:
        return any(run.is_live for run in self.runs)


def list_overlays() -> list[ListedOverlay]:
    """Returns them newest first."""
    runs, listed = RunStore().listing().runs, list[ListedOverlay]()
    for folder in overlay_folders():
        users = [run for run in runs if _uses(run, folder)]
        try:
            listed.append(ListedOverlay(folder, Overlay.load(folder), None, users))
        except UserError as error:
            listed.append(ListedOverlay(folder, None, str(error), users))
    return sorted(listed, key=lambda item: -item.overlay.created if item.overlay else 0)


def remove_overlay(overlay_id: str) -> None:
    """Removes an overlay, unless a run that is queued or running uses it."""
    # The files are deleted with the scratch folder, after the lock is released.
    with scratch_folder() as scratch, RunStore().locked():
        folder = next((item for item in overlay_folders() if item.name == overlay_id), None)
        if not folder:
            raise UserError(
                f"No overlay has the id {overlay_id!r}. `trainmedic overlays` lists them."
            )
        if user := next((run for run in live_runs() if _uses(run, folder)), None):
            raise UserError(f"{user.name} is {user.status}, and uses this overlay. Stop it first.")
        try:
            folder.rename(scratch / folder.name)
        except OSError as error:
            raise UserError(f"Cannot remove {folder}: {error.strerror}.") from None


def remove_unused_overlays() -> list[str]:
    """Removes each overlay that no live run uses, and returns their ids."""
    unused = [item.folder.name for item in list_overlays() if not item.is_in_use]
    for overlay_id in unused:
        remove_overlay(overlay_id)
    return unused


def _uses(run: Run, folder: Path) -> bool:
    """Compares ids, since the data folder may be reached by more than one path."""
    return any(Path(used).name == folder.name for used in run.settings.overlays)
