"""Finds, lists and annotates runs."""

import time
from contextlib import suppress

from ...triage.core.errors import UserError
from ..host.app_log import logged
from ..host.storage import read_record, write_record
from ..runs.batches import finish_publishing
from ..runs.record import Run
from ..runs.store import RunStore
from ..supervision.attendance import attended_runs, claim_lost_runs, needs_supervisor
from ..supervision.task_client import run_task
from .public_json import Json, run_json

_KEPT_FINDINGS = "findings.json"
_KEPT_KEY = "diagnosis-4"  # a new key makes findings in an older form be made again


def attend_to_runs() -> None:
    """Gives a new supervisor to any run that lost its own, and retries those that are lost.

    Every look at the runs does this.
    """
    store = RunStore()
    if not store.is_writable:
        return
    with logged("add the rest of a sweep", OSError):
        finish_publishing(store)
    if any(map(needs_supervisor, attended_runs())):
        from ..supervision.reattach import reattach  # slow to load, and seldom needed

        reattach()
    for run in claim_lost_runs():
        from ..supervision.stored_launch import stored_shell

        run_task("ended", run.folder, shell=stored_shell(run))


def find_run(reference: str) -> Run:
    """Returns the run with that id or name, or the newest for `last`."""
    attend_to_runs()
    return RunStore().find(reference)


def find_sweep(reference: str) -> str:
    """Returns the name of a sweep, given that name or one of its members."""
    runs = RunStore().listing().runs
    for run in runs:
        is_meant = reference in {run.policy.sweep, run.id, run.name} or (
            reference == "last" and run is runs[0]
        )
        if is_meant and run.policy.sweep:
            return run.policy.sweep
    raise UserError(f"{reference!r} is neither a sweep nor a member of one.")


def rename_run(run: Run, name: str) -> Run:
    if name.strip() in {"", "last"}:
        raise UserError("A run's name can be neither empty nor `last`.")
    return run.amend(name=name.strip())


def annotate_run(run: Run, note: str) -> Run:
    return run.amend(note=note)


def next_attempt(run: Run) -> Run | None:
    """Waits until an ended run's retry has started, and returns it if there is one."""
    if not run.policy.retries:
        return None
    while run.state.supervisor.is_alive():  # it starts the next attempt before it exits
        time.sleep(0.05)
    return next((other for other in RunStore().listing().runs if other.parent == run.id), None)


def listed_run_json(run: Run) -> Json:
    """Returns a run for a long list: without its health, and with a failure diagnosed once."""
    if run.status in {"succeeded", "stopped"}:
        return run_json(run, ())
    with suppress(UserError, KeyError):
        if not run.is_live:
            return run_json(run, ()) | read_record(run.folder / _KEPT_FINDINGS)[_KEPT_KEY]
    from ..diagnosis.of_run import diagnose_run  # these are slow to load
    from ..diagnosis.run_conditions import LEFTOVERS

    findings = diagnose_run(run)
    listed = run_json(run, findings)
    if run.state.ending and all(finding.id != LEFTOVERS for finding in findings):
        with logged(f"keep the findings of {run.id}", OSError):
            kept = {key: listed[key] for key in ("findings", "fix_outcome")}
            write_record(run.folder / _KEPT_FINDINGS, {_KEPT_KEY: kept})
    return listed
