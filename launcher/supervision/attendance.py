"""Lists the runs that have a supervisor, or should have one."""

from contextlib import suppress

from ...triage.core.errors import UserError
from ..backends import backend_of
from ..runs.record import Run
from ..runs.store import RunStore

_CLAIMED_FILE = "retried"


def attended_runs() -> list[Run]:
    """Returns those that are live, or whose supervisor is still busy with their ending."""
    store, runs = RunStore(), list[Run]()
    for run_id in store.marked_live():
        with suppress(UserError):  # the listing reports a damaged run
            if not _is_attended(run := Run.load(store.folder / run_id)):
                if _awaits_retry(run):
                    continue  # it stays marked, for `claim_lost_runs`
                store.unmark_live(run_id)
                if not _is_attended(run := Run.load(run.folder)):
                    continue
                store.mark_live(run_id)  # its supervisor took over just then
            runs.append(run)
    return runs


def claim_lost_runs() -> list[Run]:
    """Returns the lost runs that have retries left. Each goes to only one caller, once."""
    store, runs = RunStore(), list[Run]()
    for run_id in store.marked_live():
        with suppress(UserError, OSError):
            if _awaits_retry(run := Run.load(store.folder / run_id)):
                (run.folder / _CLAIMED_FILE).touch(exist_ok=False)
                runs.append(run)
    return runs


def _awaits_retry(run: Run) -> bool:
    """A run with an ending had a supervisor, which has seen to its retry."""
    is_lost = run.status == "lost" and not run.state.ending and not run.state.is_queued
    if not is_lost or not run.policy.retries or _is_attended(run):
        return False
    return not (run.folder / _CLAIMED_FILE).exists()


def live_runs() -> list[Run]:
    return [run for run in attended_runs() if run.is_live]


def needs_supervisor(run: Run) -> bool:
    """Returns whether the run goes on, or waits, without one."""
    goes_on = run.is_live or backend_of(run.settings).has_relay
    return goes_on and not run.state.ending and not run.state.supervisor.is_alive()


def _is_attended(run: Run) -> bool:
    return run.is_live or run.state.supervisor.is_alive() or needs_supervisor(run)
