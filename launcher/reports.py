"""Diagnoses a log or a run, with fixes in terms of its framework's options."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import product
from typing import TYPE_CHECKING, Literal

from ..triage.diagnosis import diagnose
from ..triage.errors import UserError
from ..triage.findings import Finding
from ..triage.log import Log
from ..triage.setup import Setup
from ..triage.source import Excerpt, read_file
from .adapter import working_folder
from .fixes import completed
from .frameworks import framework_of, frameworks
from .own_signatures import catalogue
from .settings import Settings

if TYPE_CHECKING:
    from .runs.record import Run

FixOutcome = Literal["pending", "worked", "same-failure", "other-failure", "undecided"]


@dataclass(frozen=True)
class Report:
    findings: tuple[Finding, ...]
    settings: Settings | None = None  # as checked, or as recovered from the log


def diagnose_log(*excerpts: Excerpt) -> Report:
    """Several excerpts are the logs of one job's processes."""
    logs = [Log(excerpt) for excerpt in excerpts]
    for log, framework in product(logs, frameworks().values()):
        if recovered := framework.recover(log):
            findings = _diagnosed(logs, framework.setup(recovered.command))
            if not recovered.command:
                return Report(findings)
            settings = Settings(recovered.command, working_folder())
            return Report(completed(findings, settings), settings)
    return Report(_diagnosed(logs, Setup()))


def _diagnosed(logs: list[Log], setup: Setup) -> tuple[Finding, ...]:
    return _with_checkpoint_facts(diagnose(logs, setup, catalogue()), logs)


def _with_checkpoint_facts(
    findings: tuple[Finding, ...], logs: list[Log], own_run: Settings | None = None
) -> tuple[Finding, ...]:
    if all(finding.kind != "unsafe-pickle" for finding in findings):
        return findings
    from .checkpoints.refusals import with_checkpoint_facts  # slow to load, and seldom needed

    return with_checkpoint_facts(findings, logs, own_run)


def diagnose_run(run: Run) -> tuple[Finding, ...]:
    if run.status not in {"failed", "lost"}:
        return ()
    from .post_mortem import post_mortem  # a paste must not wait for this to load

    known = catalogue()
    try:
        log = Log(read_file(run.log, known, expect_text=False))
    except UserError as error:
        title = "The run's log cannot be read"
        return (Finding("unreadable-log", "incomplete", "error", title, str(error)),)
    command = run.settings.command
    setup = replace(framework_of(command).setup(command), env=run.settings.env, own_run=True)
    findings = _with_checkpoint_facts(post_mortem(run, log, setup, known), [log], run.settings)
    return completed(findings, run.settings)


def fix_outcome(run: Run, findings: tuple[Finding, ...]) -> FixOutcome | None:
    """For a run that a fix started: what became of the failure that it was meant to mend."""
    if run.fix is None:
        return None
    if run.status == "failed":
        is_same = any(finding.title == run.fix.failure for finding in findings)
        return "same-failure" if is_same else "other-failure"
    outcomes: dict[str, FixOutcome] = {"running": "pending", "succeeded": "worked"}
    return outcomes.get(run.status, "undecided")
