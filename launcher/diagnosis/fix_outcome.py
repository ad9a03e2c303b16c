"""Says what became of the failure that a run's fix was meant to remove."""

import re
from collections.abc import Iterable
from typing import Literal

from ...triage.core.findings import Finding
from ..runs.problems import divergence_of
from ..runs.record import Run
from ..runs.state import Status

FixOutcome = Literal["pending", "worked", "same-failure", "other-failure", "undecided"]

_BY_STATUS: dict[Status, FixOutcome] = {
    "queued": "pending",
    "running": "pending",
    "succeeded": "worked",
}
_AMOUNT = re.compile(r"\d[\d.,]*(?: ?(?:[KMGT]iB|bytes))?")


def fix_outcome(run: Run, findings: Iterable[Finding]) -> FixOutcome | None:
    """Returns the outcome, or None for a run that no fix started."""
    if run.fix is None:
        return None
    if not run.is_live and any(item.id == run.fixed_finding for item in run.problems):
        return "same-failure"
    if run.has_finished_with_problems and divergence_of(run.problems):
        return "other-failure"
    if run.status != "failed":
        return _BY_STATUS.get(run.status, "undecided")
    if run.fixed_finding:
        # One signature stands for every missing package, and the next one is another failure.
        is_same = any(
            finding.id == run.fixed_finding
            and (finding.kind != "dependency" or _is_worded_like(finding, run.fix.failure))
            for finding in findings
        )
    else:
        is_same = any(_is_worded_like(finding, run.fix.failure) for finding in findings)
    return "same-failure" if is_same else "other-failure"


def _is_worded_like(finding: Finding, stored: str) -> bool:
    """Compares titles without their amounts, since a run records little else of the failure."""
    return _AMOUNT.sub("", finding.title) == _AMOUNT.sub("", stored)
