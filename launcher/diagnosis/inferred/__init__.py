"""Infers a fix from an error's message and source, where no signature or check has one."""

from collections.abc import Sequence
from dataclasses import replace

from ....triage.core.findings import Finding, Fix
from ....triage.parsing.log import Log
from ...frameworks.fixes import distinct
from ...host.app_log import logged
from ...options.config import Config
from ..source import SourceContext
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
    findings: tuple[Finding, ...], logs: Sequence[Log], config: Config, context: SourceContext
) -> tuple[Finding, ...]:
    """Adds fixes to the cause of a run's failure, if it has none that can be applied."""
    if not findings or any(fix.safety != "manual" for fix in findings[0].fixes):
        return findings
    cause, *rest = findings
    crash, fixes = Crash(cause, logs, config, context), ()
    rules = _RULES if context.has_values else (condition_fixes,)
    with logged("infer a fix from deeply nested source", RecursionError):
        fixes = distinct(fix for rule in rules for fix in rule(crash))[:_MOST_FIXES]
    if not fixes:
        return findings
    kind = "config" if cause.kind in {"user-code", "unknown"} else cause.kind
    options = tuple(dict.fromkeys(name for fix in fixes for name in fix.changes))
    if not context.has_values:  # there is no command to apply them to
        fixes = tuple(Fix(fix.title, fix.detail, "manual") for fix in fixes)
    return replace(cause, kind=kind, fixes=(*fixes, *cause.fixes), options=options), *rest
