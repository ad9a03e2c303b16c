"""Orders the problems that a fix leaves, so that the one which decides the run is read first."""

from collections.abc import Iterable

from ...triage.core.findings import Finding, Kind

# These need other hardware, another model or other packages, so no change of an option is enough.
_HARDEST_KINDS: tuple[Kind, ...] = ("gpu-memory", "host-memory", "resources", "disk", "dependency")
# The run goes on despite these checks' warnings. The last ones do not even change what it learns.
_LESSER_CHECKS = (
    "no-reward",
    "one-response",
    "ignored-option",
    "never-saves",
    "no-metrics",
    "empty-timeline",
    "unknown-value",
)


def most_urgent_first(findings: Iterable[Finding]) -> list[Finding]:
    """Puts certain failures first, then likely ones, then what the run would get past."""
    return sorted(findings, key=_rank)


def _rank(finding: Finding) -> tuple[bool, int, int]:
    lesser = _LESSER_CHECKS.index(finding.id) if finding.id in _LESSER_CHECKS else -1
    kind = finding.kind
    ease = _HARDEST_KINDS.index(kind) if kind in _HARDEST_KINDS else len(_HARDEST_KINDS)
    return finding.severity != "error", lesser, ease
