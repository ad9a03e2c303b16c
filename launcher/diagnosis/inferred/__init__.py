"""Infers a fix from an error's message and source, where no signature or check has one."""

from dataclasses import replace

from ....triage.core.findings import Finding
from ....triage.parsing.log import Log
from ...frameworks.fixes import distinct
from ...options.config import Config
from .advice import advised_fixes
from .caches import cache_fixes
from .conditions import condition_fixes
from .crash import Crash
from .keys import key_fixes
from .refused_values import name_fixes, number_fixes
from .suspects import default_fixes, limit_fixes

# The more evidence a rule has for its fix, the earlier it comes.
_RULES = (
    cache_fixes,
    number_fixes,
    key_fixes,
    name_fixes,
    advised_fixes,
    condition_fixes,
    limit_fixes,
    default_fixes,
)
_MOST_FIXES = 3


def with_inferred_fixes(
    findings: tuple[Finding, ...], log: Log, config: Config
) -> tuple[Finding, ...]:
    """Adds fixes to the cause of a run's failure, if it has none that can be applied."""
    if not findings or any(fix.safety != "manual" for fix in findings[0].fixes):
        return findings
    cause, *rest = findings
    crash = Crash(cause, log, config)
    fixes = distinct(fix for rule in _RULES for fix in rule(crash))[:_MOST_FIXES]
    if not fixes:
        return findings
    kind = "config" if cause.kind in {"user-code", "unknown"} else cause.kind
    options = tuple(dict.fromkeys(name for fix in fixes for name in fix.changes))
    return replace(cause, kind=kind, fixes=(*fixes, *cause.fixes), options=options), *rest
