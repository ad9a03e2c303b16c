"""Lists the runs that have a supervisor, or should have one."""

from collections.abc import Container
from contextlib import suppress

from ...triage.core.errors import UserError
from ..backends import backend_of
from ..host.machine import this_host
from ..runs.record import Run
from ..runs.store import RunStore

_CLAIMED_FILE = "retried"


def attended_runs(known: Container[str] = ()) -> list[Run]:
    """Returns this host's runs that are live, or whose supervisor is busy with their ending.

    It does not read the runs whose ids are `known`.
    """
    store, runs = RunStore(), list[Run]()
    for run in _marked_runs(store, known):
        if not run.is_here and run.host != this_host():
            continue
        if not _is_attended(run):
            if _awaits_retry(run):
                continue  # it stays marked, for `claim_lost_runs`
            if not (run.host or run.state.ending or run.state.supervisor.is_of_this_boot()):
                continue  # the first release's run may be live on another host
            store.unmark_live(run.id)
            with suppress(UserError, OSError):
                if _is_attended(run := Run.load(run.folder)):
                    runs.append(run)
                    store.mark_live(run.id)  # its supervisor took over just then
        else:
            runs.append(run)
    return runs


def _marked_runs(store: RunStore, known: Container[str] = ()) -> list[Run]:
    runs: list[Run] = []
    for run_id in store.marked_live():
        if run_id not in known:
            with suppress(UserError):  # the listing reports a damaged run
                runs.append(Run.load(store.folder / run_id))
    return runs


def gpu_holders(known: Container[str]) -> list[Run]:
    """Returns the runs that may be using this host's GPUs, or are just about to."""
    return [
        run
        for run in attended_runs(known)
        if backend_of(run.settings).is_local
        and (run.state.gpus is not None or not run.state.is_queued)
    ]


def claim_lost_runs() -> list[Run]:
    """Returns the lost runs that have retries left. Each goes to only one caller, once."""
    runs: list[Run] = []
    for run in filter(_awaits_retry, _marked_runs(RunStore())):
        with suppress(OSError):
            (run.folder / _CLAIMED_FILE).touch(exist_ok=False)
            runs.append(run)
    return runs


def _awaits_retry(run: Run) -> bool:
    """A run with an ending had a supervisor, which has seen to its retry."""
    is_lost = run.status == "lost" and not run.state.ending and not run.state.is_queued
    if not is_lost or not run.is_here or not run.policy.retries or _is_attended(run):
        return False
    return not (run.folder / _CLAIMED_FILE).exists()


def live_runs() -> list[Run]:
    """Returns those of all hosts, which may share outputs and overlays."""
    return [run for run in _marked_runs(RunStore()) if run.is_live]


def needs_supervisor(run: Run) -> bool:
    """Returns whether the run goes on, or waits, without one."""
    goes_on = run.is_live or backend_of(run.settings).has_relay
    is_abandoned = not run.state.ending and not run.state.supervisor.is_alive()
    return run.is_here and goes_on and is_abandoned


def _is_attended(run: Run) -> bool:
    return run.is_live or run.state.supervisor.is_alive() or needs_supervisor(run)
