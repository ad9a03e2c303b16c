"""The short-lived process that does a supervisor's heavier tasks."""

import json
import signal
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ...triage.errors import UserError
from ...triage.findings import Finding
from ..checking.checks import check
from ..checkpoints.sources import is_resuming
from ..metrics.kept_files import keep_metrics_of_predecessors
from . import queue
from .diagnosing import diagnose_run
from .helping import REFUSED
from .launch import fix_launch, start
from .notices import add_notices
from .notifying import notify
from .origin import edited_since_queueing, record_origin
from .record import Run
from .resuming import is_saving, newest_checkpoint
from .stacks import take_stacks
from .state import STOP_LATER_FILE
from .stop import stop
from .store import RunStore

_POLL_SECONDS = 0.5


def recheck(run: Run, _secrets: dict[str, str]) -> int:
    """Hours may have passed since it was queued."""
    findings = check(replace(run.settings, gpus=run.gpus))
    errors = [item for item in findings if item.severity == "error" and not run.care.is_forced]
    add_notices(run, [*errors, *edited_since_queueing(run)])
    if said := next((item for item in findings if item.id == "start"), None):
        run.amend(start=said.title, resumes=is_resuming(said))
    record_origin(run)
    keep_metrics_of_predecessors(run, RunStore().listing().runs)
    return REFUSED if errors else 0


def ended(run: Run, secrets: dict[str, str]) -> int:
    findings = diagnose_run(run)
    cause = next((item for item in findings if item.severity == "error"), None)
    is_retried = cause and run.care.retries > 0 and _retry(run, cause, secrets)
    if cause and run.care.sweep and not is_retried:
        _pause_on_a_repeat(run, run.care.sweep, cause)
    notify(
        Run.load(run.folder),
        findings,
        "failed, and is tried again with a fix" if is_retried else run.status,
    )
    return 0


def _retry(run: Run, cause: Finding, secrets: dict[str, str]) -> bool:
    why = "It has no safe fix that has not been tried."
    for fix in cause.fixes:
        changes = {
            name: value
            for name, value in {**fix.changes, **fix.env}.items()
            if "resume" not in name
        }
        if fix.safety != "safe" or changes in run.care.tried:
            continue
        launch = fix_launch(run, cause, fix)
        care = replace(
            run.care,
            is_queued=False,
            retries=run.care.retries - 1,
            tried=(*run.care.tried, changes),
        )
        launch = replace(launch, settings=replace(launch.settings, gpus=run.gpus), care=care)
        try:
            errors = [item for item in check(launch.settings) if item.severity == "error"]
            if not errors:
                return bool(start(launch, secrets))
            why = f"After the fix, the checks say: {errors[0].title}."
        except UserError as error:
            why = str(error)
    add_notices(run, [Finding("no-retry", "config", "info", "It was not tried again", why)])
    return False


def _pause_on_a_repeat(run: Run, sweep: str, cause: Finding) -> None:
    runs = RunStore().listing().runs
    retried = {other.parent for other in runs}
    for other in runs:
        is_peer = other.care.sweep == sweep and other.id != run.id and other.id not in retried
        if (
            is_peer
            and other.status == "failed"
            and any(item.id == cause.id for item in diagnose_run(other)[:1])
        ):
            return queue.pause(
                sweep, f"{other.name} and {run.name} failed of the same cause: {cause.title}."
            )
    return None


def stalled(run: Run, _secrets: dict[str, str]) -> int:
    notify(run, diagnose_run(run), "has stalled")
    return 0


def give_up(run: Run, _secrets: dict[str, str]) -> int:
    try:
        where = f"Its stacks are in `{take_stacks(run).file}`."
    except UserError as error:
        where = f"Its stacks could not be taken: {error}"
    stall = [item for item in diagnose_run(run) if item.kind == "stall"]
    title = f"It was stopped after {run.care.stall_minutes:g} minutes stalled"
    add_notices(run, [Finding("stopped-for-stall", "stall", "warning", title, where), *stall])
    stop(run)
    return 0


def stop_later(run: Run, _secrets: dict[str, str]) -> int:
    """The marker holds the checkpoint that was the newest when this was asked for."""
    marker = run.folder / STOP_LATER_FILE
    with suppress(OSError):
        while (run := Run.load(run.folder)).is_live:
            newest = newest_checkpoint(run)
            if newest and str(newest.path) != marker.read_text() and not is_saving(run):
                stop(run)
                break
            marker.stat()  # gone if the user has thought better of it
            time.sleep(_POLL_SECONDS)
    return 0


if __name__ == "__main__":
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    tasks = {
        "recheck": recheck,
        "ended": ended,
        "stalled": stalled,
        "give-up": give_up,
        "stop-later": stop_later,
    }
    sys.exit(tasks[sys.argv[1]](Run.load(Path(sys.argv[2])), json.load(sys.stdin)))
