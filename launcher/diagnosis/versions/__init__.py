"""Says what the packages' versions have to do with a failure."""

from collections.abc import Mapping

from ....triage.core.findings import Finding
from ....triage.parsing.log import Log
from ...settings import Settings


def with_version_facts(
    findings: tuple[Finding, ...],
    logs: list[Log],
    recorded: Mapping[str, str],
    environment: Settings | None,
) -> tuple[Finding, ...]:
    """`environment` is a run's settings, or what the user picked for a paste."""
    return findings
