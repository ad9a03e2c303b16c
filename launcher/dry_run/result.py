"""Holds a dry run's result, and says what it adds to the static checks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from ...triage.core.findings import Finding
from ..checks.coverage import DRY_RUN_AREAS, Area, Checked, area_of, verdict
from ..checks.launch_checks import CheckResult
from .events import Data, Passed, Reward, Unchecked
from .inputs import Inputs

# All was tried; an error ended it; it could not go on; it was cancelled; it could not start.
Ending = Literal["complete", "failed", "incomplete", "cancelled", "not-run"]

_ORDER = ("error", "warning", "info")


@dataclass
class DryRun:
    checks: CheckResult  # the static ones, which ran first
    inputs: Inputs
    ending: Ending = "complete"
    reason: str = ""  # why it did not try everything
    seconds: float = 0
    peak_bytes: int = 0
    log: str = ""
    data: Sequence[Data] = ()
    rewards: Sequence[Reward] = ()
    found: list[tuple[Area, Finding]] = field(default_factory=list[tuple[Area, Finding]])
    notes: list[Passed | Unchecked] = field(default_factory=list[Passed | Unchecked])

    @property
    def own_findings(self) -> list[Finding]:
        """Returns those that the static checks did not make, with errors first."""
        own = [finding for _, finding in self.found]
        if self.ending in {"incomplete", "not-run"}:
            title = "The dry run did not finish"
            title = "No dry run was made" if self.ending == "not-run" else title
            fields = ("dry-run-incomplete", "incomplete", "warning", title, self.reason)
            own.append(Finding(*fields, source="dry-run"))
        return _ordered(own)

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(_ordered([*self.own_findings, *self.checks.findings]))

    def over(self, static: Sequence[Checked]) -> list[Checked]:
        """Returns the static checks' list, with what the dry run adds to each area."""
        return [self._checked(item) if item.area in DRY_RUN_AREAS else item for item in static]

    def _checked(self, static: Checked) -> Checked:
        area = static.area
        findings = [
            item for item in self.checks.findings if area_of(item, self.checks.config) == area
        ]
        findings += [finding for where, finding in self.found if where == area]
        notes = [note for note in self.notes if note.area == area]
        reason = " ".join(dict.fromkeys(note.text for note in notes))
        if notes:
            is_whole = all(isinstance(note, Passed) for note in notes)
        elif static.status == "passed" or area == "code":
            is_whole, reason = static.status == "passed", static.reason
        elif self.ending == "complete":
            is_whole, reason = False, f"The dry run met no {area} that it could try."
        else:
            is_whole, reason = False, "The dry run did not get that far."
        return verdict(area, findings, is_whole, reason)


def _ordered(findings: Sequence[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda item: _ORDER.index(item.severity))
