"""Copies a run's settings."""

import secrets

from ...triage.core.findings import Finding
from ..checks.copy_rules import copy_findings
from ..frameworks.resolver import resolve
from ..outputs.copies import with_own_outputs
from ..runs.record import Run
from ..settings import Settings
from .request import Launch


def cloned(settings: Settings, suffix: str | None = None) -> Settings:
    """Returns a copy with outputs of its own. The checks refuse it where that is not certain."""
    return with_own_outputs(resolve(settings), suffix or f"-copy-{secrets.token_hex(2)}")


def clone_launch(run: Run) -> Launch:
    return Launch(cloned(run.settings))


def copy_warnings(settings: Settings) -> list[Finding]:
    """Returns what a launch would refuse about a copy, for one that is exported instead."""
    if settings.taken_outputs is None:
        return []
    return list(copy_findings(resolve(settings), settings.taken_outputs))
