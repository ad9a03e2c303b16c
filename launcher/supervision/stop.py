"""Stops a run, and returns once all that it started is gone."""

import os
import signal
import threading
import time
from contextlib import suppress
from dataclasses import replace

from ...triage.core.errors import UserError
from ..host.process_ids import ProcessId
from ..runs.record import Run
from ..runs.state import STOP_FILE, STOP_LATER_FILE, Ending
from ..runs.store import RunStore
from . import queue
from .processes import end_processes, is_supervisor, members
from .task_client import start_task

_POLL_SECONDS = 0.05
_SUPERVISOR_SECONDS = 20


def stop(run: Run) -> Run:
    """The supervisor does it, so that it is finished even if the caller is closed meanwhile.

    On a run that has ended, this ends what the run left behind.
    """
    run = Run.load(run.folder)
    was_live = run.is_live
    if was_live:
        try:
            (run.folder / STOP_FILE).touch()
            deadline = time.monotonic() + _SUPERVISOR_SECONDS
        except OSError:  # a full disk must not keep a run from being stopped
            deadline = 0
        if is_supervisor(run.state.supervisor):
            run.state.supervisor.send(signal.SIGUSR1)
        while (
            not run.state.ending and run.state.supervisor.is_alive() and time.monotonic() < deadline
        ):
            time.sleep(_POLL_SECONDS)
            run = Run.load(run.folder)
    if left := end_processes(run.folder, run.state.supervisor, run.state.trainer):
        raise UserError(
            f"Processes {', '.join(map(str, left))} outlasted SIGKILL. They belong to another "
            "user, or are stuck in a driver or on a disk."
        )
    if was_live and not run.state.ending:
        with RunStore().locked():
            state = Run.load(run.folder).state
            if not state.ending and not state.supervisor.is_alive():
                replace(state, ending=Ending(time.time(), None, stopped=True)).save(run.folder)
        queue.leave(run.id)
    with suppress(OSError):
        os.utime(run.folder.parent)
    return Run.load(run.folder)


def stop_after_next_checkpoint(run: Run) -> None:
    from ..monitoring.saved_steps import newest_checkpoint  # slow to load

    if run.status != "running" or not run.output:
        why = (
            "its output folder is not known"
            if run.is_live and not run.output
            else f"it is {run.status}"
        )
        raise UserError(f"{run.name} cannot be stopped after a checkpoint: {why}.")
    newest = newest_checkpoint(run)
    (run.folder / STOP_LATER_FILE).write_text(str(newest.path) if newest else "")
    threading.Thread(target=start_task("stop-later", run.folder).wait, daemon=True).start()


def leftovers(run: Run) -> list[ProcessId]:
    """Returns the processes that an ended run left behind."""
    if run.is_live or not run.state.supervisor.is_of_this_boot():
        return []
    return sorted(members(run.folder, run.state.supervisor), key=lambda process: process.pid)
