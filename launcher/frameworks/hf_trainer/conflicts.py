"""Builds the finding for values that a program refuses together."""

from ....triage.core.findings import Finding, Fix
from ...options.config import Config
from ...options.rules import finding


def conflict(config: Config, title: str, explanation: str, *fixes: Fix) -> Finding:
    """Returns an error about the options that the fixes change."""
    options = dict.fromkeys(name for fix in fixes for name in fix.changes)
    return finding(
        config, "conflicting-options", "config", title, explanation, options=options, fixes=fixes
    )
