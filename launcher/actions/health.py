"""Judges a run's health, keeps the result in its record, and says what is new."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial

from ...triage.core.errors import UserError
from ...triage.core.roles import Role
from ..frameworks.resolver import resolve
from ..host.app_log import logged
from ..host.storage import read_record, write_record
from ..monitoring.health import Alert, alerts
from ..monitoring.logs.log_file import LogFile
from ..monitoring.metrics.collector import Collector
from ..options.config import Unknown
from ..runs.problems import Problem
from ..runs.record import Run

_TOLD_FILE = "told.json"


def judge(run: Run) -> tuple[Run, list[Alert]]:
    """Returns the run with its problems as they are now, and all its warnings."""
    metrics, readings = Collector(run.log, run).read(run)
    log = LogFile(run.log)
    log.refresh()
    found = alerts(metrics, readings, log.evidence_at, partial(response_limit, run))
    return with_problems(run, found), found


def response_limit(run: Run) -> int | None:
    with suppress(Unknown):
        return resolve(run.settings, "files").size(Role.MAX_RESPONSE_LENGTH)
    return None


def with_problems(run: Run, found: Sequence[Alert]) -> Run:
    """Stores the problems too, where they differ from the record's and the folder allows it."""
    problems = tuple(_problem(run, alert, alert.problem) for alert in found if alert.problem)
    if problems != run.problems and (run.is_here or not run.is_live):
        with logged(f"store the problems of {run.id}", UserError):
            run.amend(problems=list(map(asdict, problems)))
    return replace(run, problems=problems)


def _problem(run: Run, alert: Alert, problem: Problem) -> Problem:
    """A run that got over a NaN keeps its later checkpoints, unless the user wants no NaN."""
    is_harmless = alert.is_over and not run.policy.stops_on_nan
    return replace(problem, divergence=None) if is_harmless else problem


def not_yet_told(run: Run, found: Sequence[Alert]) -> list[Alert]:
    """Returns each kind of warning once in a run's life, however often it comes and goes."""
    told: list[str] = []
    with suppress(UserError, KeyError):
        told = read_record(run.folder / _TOLD_FILE)["findings"]
    new = [alert for alert in found if alert.finding.id not in told]
    if new:
        with logged(f"note what was told of {run.id}", OSError):
            ids = [*told, *(alert.finding.id for alert in new)]
            write_record(run.folder / _TOLD_FILE, {"findings": ids})
    return new
