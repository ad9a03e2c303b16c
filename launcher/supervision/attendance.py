"""Lists the runs that have a supervisor, or should have one."""

from contextlib import suppress

from ...triage.core.errors import UserError
from ..backends import backend_of
from ..runs.record import Run
from ..runs.store import RunStore


def attended_runs() -> list[Run]:
    """Returns those that are live, or whose supervisor is still busy with their ending."""
    store, runs = RunStore(), list[Run]()
    for run_id in store.marked_live():
        with suppress(UserError):  # the listing reports a damaged run
            if not _is_attended(run := Run.load(store.folder / run_id)):
                store.unmark_live(run_id)
                if not _is_attended(run := Run.load(run.folder)):
                    continue
                store.mark_live(run_id)  # its supervisor took over just then
            runs.append(run)
    return runs


def live_runs() -> list[Run]:
    return [run for run in attended_runs() if run.is_live]


def needs_supervisor(run: Run) -> bool:
    """Returns whether the run goes on, or waits, without one."""
    goes_on = run.is_live or backend_of(run.settings).has_relay
    return goes_on and not run.state.ending and not run.state.supervisor.is_alive()


def _is_attended(run: Run) -> bool:
    return run.is_live or run.state.supervisor.is_alive() or needs_supervisor(run)
