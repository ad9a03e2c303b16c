"""Diagnoses a log, with fixes in terms of its framework's options."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING

from ..triage.diagnosis import diagnose
from ..triage.findings import Finding
from ..triage.log import Log
from ..triage.setup import Setup
from ..triage.source import Excerpt
from .adapter import working_folder
from .frameworks import frameworks
from .own_signatures import catalogue
from .settings import Settings

if TYPE_CHECKING:
    from .checking.judge import Scope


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
            return Report(completed(findings, settings, "command"), settings)
    return Report(_diagnosed(logs, Setup()))


def _diagnosed(logs: list[Log], setup: Setup) -> tuple[Finding, ...]:
    return with_facts_of_checkpoints(diagnose(logs, setup, catalogue()), logs)


def with_facts_of_checkpoints(
    findings: tuple[Finding, ...], logs: list[Log], own_run: Settings | None = None
) -> tuple[Finding, ...]:
    if all(finding.kind != "unsafe-pickle" for finding in findings):
        return findings
    from .checkpoints.refusals import with_checkpoint_facts  # slow to load, and seldom needed

    return with_checkpoint_facts(findings, logs, own_run)


def completed(
    findings: tuple[Finding, ...], settings: Settings, scope: Scope
) -> tuple[Finding, ...]:
    if all(fix.safety == "manual" for finding in findings for fix in finding.fixes):
        return findings
    from .checking.judge import Judge  # slow to load
    from .checking.mending import after_a_failure

    return after_a_failure(findings, settings, Judge(scope))
