"""Diagnoses a log, with fixes in terms of its framework's options."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ...triage.core.findings import Finding
from ...triage.core.known_options import KnownOptions, Option
from ...triage.core.numbers import count
from ...triage.diagnose import diagnose
from ...triage.parsing.log import Log
from ...triage.reading.files import Excerpt
from ..frameworks.resolver import known_options
from ..options.config import Config
from ..settings import Settings
from .own_signatures import catalogue
from .recovery import recovered_settings
from .shown_release import for_shown_release
from .versions import with_version_facts

if TYPE_CHECKING:
    from ..checks.runner import Scope

_KNOWN_FROM_A_COMMAND = {"config", "batch-size", "parallel-divisibility", "sequence-length"}


@dataclass(frozen=True)
class Report:
    findings: tuple[Finding, ...]
    settings: Settings | None = None  # as checked, or as recovered from the log


def diagnose_log(*excerpts: Excerpt) -> Report:
    """Diagnoses one log, or the logs of one job's processes, and reads nothing of this machine."""
    report = _report([Log(excerpt) for excerpt in excerpts])
    if not (unread := [why for excerpt in excerpts for why in excerpt.unread]):
        return report
    title = f"The diagnosis leaves out {count(len(unread), 'compressed log')}"
    note = Finding("unread-logs", "incomplete", "info", title, unread[0], source="inference")
    return replace(report, findings=(*report.findings, note))


def _report(logs: list[Log]) -> Report:
    if not (recovered := recovered_settings(logs)):
        return Report(_diagnosed(logs, KnownOptions()))
    config = for_shown_release(recovered.config, logs)
    known = known_options(config)
    if not recovered.has_command:
        options = {role: Option(item.name, None) for role, item in known.options.items()}
        return Report(_diagnosed(logs, replace(known, options=options, program=None)))
    findings = _with_fixes_of_checks(_diagnosed(logs, known), config)
    findings = add_followup_fixes(findings, config, "command")
    return Report(applicable_first(findings), config.settings)


def _diagnosed(logs: list[Log], known: KnownOptions) -> tuple[Finding, ...]:
    findings = with_version_facts(diagnose(logs, known, catalogue()), logs, known.versions, None)
    return with_facts_of_checkpoints(findings, logs)


def with_facts_of_checkpoints(
    findings: tuple[Finding, ...], logs: list[Log], own_run: Settings | None = None
) -> tuple[Finding, ...]:
    if all(finding.kind != "unsafe-pickle" for finding in findings):
        return findings
    from .refused_load import with_checkpoint_facts  # slow to load, and seldom needed

    return with_checkpoint_facts(findings, logs, own_run)


def add_followup_fixes(
    findings: tuple[Finding, ...], config: Config, scope: Scope
) -> tuple[Finding, ...]:
    """Extends each fix so that it does not lead straight to the next failure."""
    if all(fix.safety == "manual" for finding in findings for fix in finding.fixes):
        return findings
    from ..checks.fix_planner import complete_crash_fixes
    from ..checks.runner import RuleRunner  # slow to load

    return complete_crash_fixes(findings, config, RuleRunner(scope, config.schema.releases))


def _with_fixes_of_checks(findings: tuple[Finding, ...], config: Config) -> tuple[Finding, ...]:
    if not findings or findings[0].kind not in _KNOWN_FROM_A_COMMAND:
        return findings
    from ..checks.runner import RuleRunner  # these are slow to load
    from .check_fixes import with_check_fixes

    return with_check_fixes(findings, RuleRunner("command").findings(config), config)


def applicable_first(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Puts each finding's manual fixes last, so that its first fix is the one to click."""

    def ordered(finding: Finding) -> Finding:
        if finding.kind == "unsafe-pickle":  # its fixes are in the order of their risk
            return finding
        fixes = sorted(finding.fixes, key=lambda fix: fix.safety == "manual")
        return replace(finding, fixes=tuple(fixes))

    return tuple(map(ordered, findings))
