"""Applies a fix to a failed run."""

from dataclasses import replace

from ...triage.core.errors import UserError
from ...triage.core.findings import Finding, Fix
from ..frameworks.fixes import applied
from ..runs.record import AppliedFix, Run
from ..settings.requirements import NO_OVERLAY_ON_A_CLUSTER, with_packages
from .report import run_report
from .request import Launch, child_launch, is_local


def needs_consent(fix: Fix) -> bool:
    return fix.safety != "safe" or bool(fix.packages)


def fix_launch(run: Run, finding: Finding, fix: Fix) -> Launch:
    """Returns a launch that keeps the run's output folder, and so its last checkpoint."""
    record = AppliedFix(fix.title, finding.title, fix.before, {**fix.changes, **fix.env})
    if fix.packages and not is_local(run.settings):
        raise UserError(NO_OVERLAY_ON_A_CLUSTER)
    request = child_launch(run, with_packages(applied(run.settings, fix), fix.packages), "fix")
    must_install = bool(fix.packages) and not record.after
    return replace(request, fix=record, fixed_finding=finding.id, must_install=must_install)


def choose_fix(run: Run, number: int | None = None) -> tuple[Finding, Fix]:
    """Returns the fix of that number in the run's report, or else the first applicable one."""
    report = run_report(run)
    offered = [(finding, fix) for finding in report.findings for fix in finding.fixes]
    has_a_remedy = any(fix.safety != "manual" for _, fix in offered)
    has_gone_wrong = run.status in {"failed", "lost"} or report.run.problems or has_a_remedy
    if run.is_live or not has_gone_wrong:
        raise UserError(f"{run.name} has not failed ({run.status}), so there is nothing to fix.")
    advice = f"`trainmedic show {run.id}` says what to do."
    if number is None:
        if automatic := [pair for pair in offered if pair[1].safety != "manual"]:
            return automatic[0]
        raise UserError(f"No fix for this failure can be applied for you. {advice}")
    if not 1 <= number <= len(offered):
        raise UserError(f"There is no fix {number}; this run has {len(offered)}.")
    if offered[number - 1][1].safety == "manual":
        raise UserError(f"Fix {number} is manual. {advice}")
    return offered[number - 1]
