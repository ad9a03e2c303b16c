"""Builds the findings for values that a program refuses together, or cannot do without."""

from ....triage.core.findings import Finding, Fix
from ...options.config import Config
from ...options.rules import finding, manual_fix


def conflict(config: Config, title: str, explanation: str, *fixes: Fix) -> Finding:
    """Returns an error about the options that the fixes change."""
    options = dict.fromkeys(name for fix in fixes for name in fix.changes)
    return finding(
        config, "conflicting-options", "config", title, explanation, options=options, fixes=fixes
    )


def not_given(config: Config, check_id: str, option: str, advice: str) -> Finding:
    """Returns the error `no-model` or `no-dataset`."""
    name = config.name(option)
    title = f"No {check_id.removeprefix('no-')} is given"
    fixes = [manual_fix(f"Give {name}", advice)]
    return finding(
        config, check_id, "config", title, "The run needs one.", options=[name], fixes=fixes
    )
