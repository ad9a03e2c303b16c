"""The versions behind a run."""

from contextlib import suppress

from ..triage.errors import UserError
from ..triage.source import read_file
from ..triage.versions import versions_in
from .probes import packages
from .runs.record import Run


def versions_of(run: Run) -> dict[str, str]:
    """As its interpreter has them now, and else as its log shows them."""
    versions: dict[str, str] = {}
    with suppress(UserError):
        versions |= versions_in([read_file(run.log, expect_text=False)])
    with suppress(UserError):
        versions |= packages(run.settings).versions
    return versions
