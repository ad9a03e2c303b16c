"""Completes fixes so that one does not lead to the next failure, and plans Fix all."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from ...triage.core.findings import Finding, Fix
from ..frameworks.fixes import applied, with_before_values
from ..options.config import Config
from ..settings import Settings
from .fix_search import ChangeKey, Plan, Problem, change_key, merged, problem_of, search, touched
from .runner import RuleRunner

_MOST_FIXES = 3
_TRIES_PER_FIX = 12
_TRIES_AFTER_A_CRASH = 60


def complete_crash_fixes(
    findings: Iterable[Finding], config: Config, runner: RuleRunner
) -> tuple[Finding, ...]:
    """Extends each fix to every certain next failure that can be fixed safely."""
    return tuple(
        replace(
            item,
            fixes=tuple(
                _completed(fix, config, runner, (), _TRIES_AFTER_A_CRASH) for fix in item.fixes
            ),
        )
        for item in findings
    )


def complete_check_fixes(
    findings: list[Finding], config: Config, runner: RuleRunner
) -> tuple[Finding, ...]:
    """Extends each fix to what it would itself bring about. Other problems have their own fixes."""
    known = {problem_of(item) for item in findings if item.severity == "error"}

    def new_errors(fix: Fix, others: set[Problem]) -> int:
        return sum(
            item.severity == "error" and problem_of(item) not in others for item in fix.remaining
        )

    def complete(finding: Finding) -> Finding:
        others = known - {problem_of(finding)}
        # Smaller and smaller values of one option are steps for the search, not choices to offer.
        fixes: list[Fix] = []
        for offered in finding.fixes[: _MOST_FIXES + 1]:
            same = (
                fix for fix in fixes if fix.safety == "safe" and touched(fix) == touched(offered)
            )
            is_smaller = all(str(value).isdecimal() for value in offered.changes.values())
            if not is_smaller or all(new_errors(fix, others) for fix in same):
                fixes.append(_completed(offered, config, runner, others, _TRIES_PER_FIX))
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
    fix: Fix, config: Config, runner: RuleRunner, ignored: Collection[Problem], tries: int
) -> Fix:
    if fix.safety == "manual":
        return fix
    own = touched(fix)

    def allows(step: Fix) -> bool:
        return step.safety == "safe" and not touched(step) & own

    plan = search(runner, applied(config.settings, fix), allows, ignored=ignored, tries=tries)
    if plan.steps:
        further = "; ".join(step.title[0].lower() + step.title[1:] for step in plan.steps)
        fix = replace(
            merged(fix, plan.steps),
            detail=f"{fix.detail} To pass the other checks, it will also {further}.".strip(),
        )
    return _with_remaining(fix, config, plan)


def _with_remaining(fix: Fix, config: Config, plan: Plan) -> Fix:
    remaining = tuple(
        replace(
            item, fixes=tuple(with_before_values(inner, plan.config) for inner in item.fixes[:1])
        )
        for item in sorted(plan.left, key=lambda item: item.severity != "error")
        if item.severity != "info" and not item.id.startswith("unchecked-")
    )
    return replace(with_before_values(fix, config), remaining=remaining)


def plan_fix_all(
    settings: Settings,
    runner: RuleRunner,
    locked: Collection[str] = (),
    ticked: Collection[ChangeKey] | None = None,
) -> Plan:
    """Plans Fix all.

    `ticked` has the changes to training that are allowed; None allows them all.
    """
    fixed = {name.lstrip("+-") for name in locked}

    def allows(fix: Fix) -> bool:
        is_agreed = fix.safety == "safe" or ticked is None or change_key(fix) in ticked
        return is_agreed and fix.safety != "needs-trust" and not touched(fix) & fixed

    plan = search(runner, settings, allows)
    return replace(
        plan, steps=tuple(with_before_values(step, runner.config(settings)) for step in plan.steps)
    )


def as_one_fix(plan: Plan, config: Config) -> Fix | None:
    if not plan.steps:
        return None
    detail = " ".join(
        f"{step.title}." if step.safety == "safe" else f"{step.title}: {step.detail}"
        for step in plan.steps
    )
    return _with_remaining(merged(Fix("Fix all", detail, "safe"), plan.steps), config, plan)
