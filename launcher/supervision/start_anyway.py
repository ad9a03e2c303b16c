"""Lets a queued run start at once, whatever uses its GPUs and whichever runs are before it."""

from ...triage.core.errors import UserError
from ..host.gpus import snapshot
from ..runs.record import Run
from . import queue
from .grants import START_ANYWAY_FILE, require_room
from .processes import KEEPER_MODULE


def start_anyway(run: Run) -> None:
    """The run still gets only GPUs that its shell and the preferences allow."""
    run = Run.load(run.folder)
    if run.status != "queued" or not (entry := queue.Queue.load().entry(run.id)):
        raise UserError(f"{run.name} is not in the queue.")
    if run.state.gpus is not None:
        return  # its turn has just come
    if not run.state.supervisor.is_alive():
        raise UserError(f"{run.name} cannot start now. {entry.reason}")
    if KEEPER_MODULE not in run.state.supervisor.command():
        raise UserError(
            f"An earlier release queued {run.name}, and cannot start it early. Stop it, and "
            "launch a clone."
        )
    require_room(run, snapshot())
    try:
        (run.folder / START_ANYWAY_FILE).touch()
    except OSError as error:
        raise UserError(f"Cannot write in {run.folder}: {error.strerror}.") from None
    queue.wake()
