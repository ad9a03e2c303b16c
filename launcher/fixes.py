"""Applies a fix to settings, and says what it would leave behind."""

from collections.abc import Iterable
from dataclasses import replace

from ..triage.findings import Finding, Fix
from .frameworks import framework_of
from .settings import Settings


def applied(settings: Settings, fix: Fix) -> Settings:
    command = framework_of(settings.command).with_options(settings.command, fix.changes)
    return replace(settings, command=command, env={**settings.env, **fix.env})


def completed(findings: Iterable[Finding], settings: Settings) -> tuple[Finding, ...]:
    """Gives each fix the values that it replaces, its whole command and the faults left."""
    return tuple(
        replace(finding, fixes=tuple(_with_remaining(fix, settings) for fix in finding.fixes))
        for finding in findings
    )


def _with_remaining(fix: Fix, settings: Settings) -> Fix:
    if fix.safety == "manual":
        return fix
    fixed = applied(settings, fix)
    remaining = tuple(
        replace(finding, fixes=tuple(_with_command(item, fixed) for item in finding.fixes))
        for finding in framework_of(fixed.command).findings(fixed.command)
    )
    return replace(_with_command(fix, settings), remaining=remaining)


def _with_command(fix: Fix, settings: Settings) -> Fix:
    framework = framework_of(settings.command)
    before = {name: framework.effective(settings.command, name) for name in fix.changes}
    before |= {name: settings.env.get(name) for name in fix.env}
    return replace(fix, before=before, command=applied(settings, fix).command)
