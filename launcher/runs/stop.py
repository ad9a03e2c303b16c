"""Stops a run, and returns once all that it started is gone."""

import time
from dataclasses import replace

from ...triage.errors import UserError
from .processes import end_processes
from .record import Run
from .state import STOP_FILE, Ending

_POLL_SECONDS = 0.05
_SUPERVISOR_SECONDS = 22


def stop(run: Run) -> Run:
    """The supervisor does it, so that it is finished even if the caller is closed meanwhile.

    On a run that has ended, this ends what the run left behind.
    """
    run = Run.load(run.folder)
    was_running = run.status == "running"
    if was_running:
        try:
            (run.folder / STOP_FILE).touch()
            deadline = time.monotonic() + _SUPERVISOR_SECONDS
        except OSError:  # a full disk must not keep a run from being stopped
            deadline = 0
        while (
            not run.state.ending and run.state.supervisor.is_alive() and time.monotonic() < deadline
        ):
            time.sleep(_POLL_SECONDS)
            run = Run.load(run.folder)
    if left := end_processes(run.id, run.state.supervisor, run.state.trainer):
        raise UserError(
            f"Processes {', '.join(map(str, left))} outlasted SIGKILL. They belong to another "
            "user, or are stuck in a driver or on a disk."
        )
    run = Run.load(run.folder)
    if was_running and run.status == "lost":
        replace(run.state, ending=Ending(time.time(), None, stopped=True)).save(run.folder)
    return Run.load(run.folder)
