"""Applies a fix to settings."""

from dataclasses import replace

from ...triage.core.findings import Fix
from ..options.config import Config
from ..settings import Settings
from . import framework_of


def applied(settings: Settings, fix: Fix) -> Settings:
    edited = framework_of(settings).edited(settings, fix.changes)
    return replace(edited, env={**edited.env, **fix.env})


def with_before_values(fix: Fix, config: Config) -> Fix:
    """Adds the values that the fix replaces, and its complete command."""
    if fix.safety == "manual":
        return fix
    before = {name: config.written(name.lstrip("+")) for name in fix.changes}
    before |= {name: config.settings.env.get(name) for name in fix.env}
    return replace(fix, before=before, command=applied(config.settings, fix).command)
