"""Completes fixes so that one does not lead to the next failure, and plans Fix all."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from ...triage.findings import Finding, Fix
from ..fixes import applied, described
from ..settings import Settings
from .judge import Judge
from .search import Fault, Plan, fault_of, merged, search, touched

_MOST_FIXES = 3
_TRIES_A_FIX = 12


def after_a_failure(
    findings: Iterable[Finding], settings: Settings, judge: Judge
) -> tuple[Finding, ...]:
    """Each fix also mends every certain next failure that can be mended safely."""
    return tuple(
        replace(item, fixes=tuple(_completed(fix, settings, judge, (), 60) for fix in item.fixes))
        for item in findings
    )


def before_a_launch(
    findings: list[Finding], settings: Settings, judge: Judge
) -> tuple[Finding, ...]:
    """Each fix also mends what it would itself bring about. Other faults have their own fixes."""
    known = {fault_of(item) for item in findings if item.severity == "error"}

    def new_errors(fix: Fix, others: set[Fault]) -> int:
        return sum(
            item.severity == "error" and fault_of(item) not in others for item in fix.remaining
        )

    def complete(finding: Finding) -> Finding:
        others = known - {fault_of(finding)}
        # Smaller and smaller values of one option are steps for the search, not choices to offer.
        fixes: list[Fix] = []
        for offered in finding.fixes[: _MOST_FIXES + 1]:
            same = (
                fix for fix in fixes if fix.safety == "safe" and touched(fix) == touched(offered)
            )
            is_smaller = all(str(value).isdecimal() for value in offered.changes.values())
            if not is_smaller or all(new_errors(fix, others) for fix in same):
                fixes.append(_completed(offered, settings, judge, others, _TRIES_A_FIX))
        if finding.severity == "error":
            fixes.sort(
                key=lambda fix: (
                    fix.safety == "manual",
                    new_errors(fix, others),
                    fix.safety != "safe",
                )
            )
        return replace(finding, fixes=tuple(fixes[:_MOST_FIXES]))

    return tuple(map(complete, findings))


def _completed(
    fix: Fix, settings: Settings, judge: Judge, ignored: Collection[Fault], tries: int
) -> Fix:
    if fix.safety == "manual":
        return fix
    own = touched(fix)

    def allows(step: Fix) -> bool:
        return step.safety == "safe" and not touched(step) & own

    plan = search(judge, applied(settings, fix), allows, ignored=ignored, tries=tries)
    if plan.steps:
        further = "; ".join(step.title[0].lower() + step.title[1:] for step in plan.steps)
        fix = replace(
            merged(fix, plan.steps),
            detail=f"{fix.detail} To pass the other checks, it will also {further}.".strip(),
        )
    return _with_remaining(fix, settings, plan)


def _with_remaining(fix: Fix, settings: Settings, plan: Plan) -> Fix:
    remaining = tuple(
        replace(item, fixes=tuple(described(inner, plan.settings) for inner in item.fixes[:1]))
        for item in sorted(plan.left, key=lambda item: item.severity != "error")
        if item.severity != "info" and not item.id.startswith("unchecked-")
    )
    return replace(described(fix, settings), remaining=remaining)


def plan_fix_all(
    settings: Settings,
    judge: Judge,
    locked: Collection[str] = (),
    ticked: Collection[str] | None = None,
) -> Plan:
    """`ticked` has the titles of the changes to training that are allowed; None allows them all."""
    fixed = {name.lstrip("+-") for name in locked}

    def allows(fix: Fix) -> bool:
        is_agreed = fix.safety == "safe" or ticked is None or fix.title in ticked
        return is_agreed and fix.safety != "needs-trust" and not touched(fix) & fixed

    plan = search(judge, settings, allows)
    return replace(plan, steps=tuple(described(step, settings) for step in plan.steps))


def as_one_fix(plan: Plan, settings: Settings) -> Fix | None:
    if not plan.steps:
        return None
    detail = " ".join(
        f"{step.title}." if step.safety == "safe" else f"{step.title}: {step.detail}"
        for step in plan.steps
    )
    return _with_remaining(merged(Fix("Fix all", detail, "safe"), plan.steps), settings, plan)
