"""Says what the packages' versions have to do with a failure."""

import re
from collections.abc import Mapping
from dataclasses import replace

from ....triage.core.findings import Finding
from ....triage.core.package_names import normalized, package_of
from ....triage.parsing.frames import library_of
from ....triage.parsing.log import Log
from ...settings import Settings
from .failure import Failure, Software
from .known_bad import with_known_combination

_SIGNS_OF_A_MISMATCH = (
    *("cannot import name", "No module named", "has no attribute", "argument"),
    *("values to unpack", "does not recognize this architecture"),
)
_BY_KIND = {"communication": ("torch", "nccl"), "cuda-runtime": ("torch", "cuda", "driver")}
_MOST_SHOWN = 6
_MOST_WORDS = 200


def with_version_facts(
    findings: tuple[Finding, ...],
    logs: list[Log],
    recorded: Mapping[str, str],
    environment: Settings | None,
) -> tuple[Finding, ...]:
    """`environment` is a run's settings, or what the user picked for a paste."""
    software = Software(logs, recorded, environment)
    return tuple(
        _with_facts(Failure(item, software)) if item.evidence and item.severity != "info" else item
        for item in findings
    )


def _with_facts(failure: Failure) -> Finding:
    finding = with_known_combination(failure)
    if finding is None and any(sign in failure.message for sign in _SIGNS_OF_A_MISMATCH):
        from .mismatch import with_mismatch  # slow to load

        finding = with_mismatch(failure)
    finding = finding or failure.finding
    if finding.versions or not failure.software.shown:
        return finding
    known = ((name, failure.software.shown.get(name)) for name in _involved(failure))
    versions = [(name, version) for name, version in known if version]
    return replace(finding, versions=dict(versions[:_MOST_SHOWN]))


def _involved(failure: Failure) -> list[str]:
    """Returns the packages that the finding is about, where no more is known of their parts."""
    kind = failure.finding.kind
    modules = [library_of(frame) for frame in failure.frames[-1:]]
    if kind == "dependency":
        modules += re.findall(r"[A-Za-z][\w-]+", failure.message)[:_MOST_WORDS]
    elif modules == ["python"]:
        modules = []
    names = (normalized(package_of(module)) for module in modules if module)
    return list(dict.fromkeys([*_BY_KIND.get(kind, ()), *names]))
