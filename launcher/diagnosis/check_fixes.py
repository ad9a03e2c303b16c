"""Gives a crash's card the fixes that the checks offer for the same cause."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ...triage.core.findings import Finding, Fix, Kind
from ..checks.fix_search import is_a_change, merged
from ..frameworks.fixes import distinct
from ..options.config import Config

# Kinds under which a crash and a check may file one cause.
_RELATED: tuple[set[Kind], ...] = (
    {"batch-size", "parallel-divisibility", "config"},
    {"resources", "cuda-runtime", "config"},
    {"resources", "parallel-divisibility"},
    {"access", "data", "config"},
    {"access", "checkpoint"},
    {"sequence-length", "data", "empty-reduction"},
    {"dependency", "config"},
)
_VAGUE: set[Kind] = {"unknown", "incomplete", "user-code"}
# Checks of these kinds only warn where the outcome depends on the trainer or on the data.
_SETTLED_BY_A_CRASH: set[Kind] = {"batch-size", "sequence-length"}
_SHORTEST_CLUE = 3


def with_check_fixes(
    findings: Sequence[Finding], checked: Iterable[Finding], config: Config
) -> tuple[Finding, ...]:
    """Adds the fixes to the cause, which is the first finding."""
    if not findings or findings[0].severity != "error":
        return tuple(findings)
    cause = findings[0]
    offering = [
        replace(item, fixes=fixes)
        for item in checked
        if item.severity != "info"
        and (fixes := tuple(fix for fix in item.fixes if fix.safety != "manual"))
    ]
    # A message that names the check's option, or its value, is surely about the same thing.
    named = [item for item in offering if is_named(item, cause, config)]
    alike = [item for item in offering if item not in named and _may_be_the_cause(item, cause)]
    if not named and not alike:
        return tuple(findings)
    alike.sort(key=lambda item: (item.severity != "error", item.kind != cause.kind))
    own = [fix for fix in cause.fixes if fix.safety != "manual"]
    fixes = [
        *_as_one(named),
        *own,
        *(fix for item in (*named, *alike) for fix in _fixes(item, cause)),
    ]
    manual = (fix for fix in cause.fixes if fix.safety == "manual")
    return (replace(cause, fixes=(*distinct(fixes), *manual)), *findings[1:])


def is_named(check: Finding, cause: Finding, config: Config) -> bool:
    """Returns whether the crash's message names the option that the check is about."""
    is_certain = check.severity == "error" or _are_related(cause, check)
    if not cause.evidence or not is_certain:
        return False
    clues = [name.lstrip("+") for name in check.options[:1]]
    clues += [value for name in clues if isinstance(value := config.maybe(name), str)]
    clues += [f"'{name.rpartition('.')[2]}'" for name in check.options[:1]]  # a class's parameter
    message = cause.evidence.text.replace("-", "_")
    return any(
        re.search(
            rf"(?<![A-Za-z0-9.])(?<![A-Za-z0-9]_){re.escape(clue.replace('-', '_'))}(?!\w)", message
        )
        for clue in clues
        if len(clue) >= _SHORTEST_CLUE
    )


def _may_be_the_cause(check: Finding, cause: Finding) -> bool:
    if check.severity == "error":
        return _are_related(cause, check)
    return check.kind == cause.kind and check.kind in _SETTLED_BY_A_CRASH


def _are_related(cause: Finding, check: Finding) -> bool:
    if cause.kind == check.kind or cause.kind in _VAGUE or cause.source == "inference":
        return True
    return any({cause.kind, check.kind} <= kinds for kinds in _RELATED)


def _as_one(named: list[Finding]) -> list[Fix]:
    """Returns one fix for all that the message names, such as two misspelt flags."""
    first = [item.fixes[0] for item in named]
    if len(first) < 2 or not all(map(is_a_change, first)):
        return first[:1]
    first = list(distinct(first))
    title = "; ".join(
        [first[0].title, *(fix.title[0].lower() + fix.title[1:] for fix in first[1:])]
    )
    detail = " ".join(dict.fromkeys(fix.detail for fix in first))
    return [replace(merged(first[0], first[1:]), title=title, detail=detail)]


def _fixes(check: Finding, cause: Finding) -> list[Fix]:
    """Says what each fix is for, where the card's own title may not."""
    if check.kind == cause.kind and check.kind != "config":
        return list(check.fixes)
    return [replace(fix, detail=f"{check.title}. {fix.detail}".strip()) for fix in check.fixes]
