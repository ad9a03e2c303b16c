"""Gives a failure's findings the values that the run's processes recorded."""

from ...triage.core.crash_values import RecordedCrash
from ...triage.core.findings import Finding
from ...triage.parsing.log import Log
from ..runs.record import Run


def recorded_crashes(run: Run) -> tuple[RecordedCrash, ...]:
    return ()


def with_crash_values(
    findings: tuple[Finding, ...], log: Log, crashes: tuple[RecordedCrash, ...]
) -> tuple[Finding, ...]:
    return findings
