"""Applies a fix to settings."""

from dataclasses import replace

from ..triage.findings import Fix
from .frameworks import framework_of
from .settings import Settings


def applied(settings: Settings, fix: Fix) -> Settings:
    edited = framework_of(settings.command).edited(settings, fix.changes)
    return replace(edited, env={**edited.env, **fix.env})


def described(fix: Fix, settings: Settings) -> Fix:
    """With the values that it replaces, and its whole command."""
    if fix.safety == "manual":
        return fix
    framework = framework_of(settings.command)
    before = {name: framework.effective(settings.command, name) for name in fix.changes}
    before |= {name: settings.env.get(name) for name in fix.env}
    return replace(fix, before=before, command=applied(settings, fix).command)
