"""Completes fixes so that one does not lead to the next failure, and plans Fix all."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from ...triage.core.findings import Finding, Fix, errors_in
from ..frameworks.fixes import applied, with_before_values
from ..options.config import Config
from ..settings import Settings
from .fix_search import (
    ChangeKey,
    Plan,
    Problem,
    change_key,
    is_a_change,
    merged,
    problem_of,
    search,
    touched,
)
from .runner import RuleRunner
from .urgency import most_urgent_first

_MOST_FIXES = 3
_TRIES_PER_FIX = 12
_TRIES_AFTER_A_CRASH = 60


def complete_crash_fixes(
    findings: Iterable[Finding], config: Config, runner: RuleRunner
) -> tuple[Finding, ...]:
    """Extends each fix to every certain next failure that can be fixed safely.

    A fix whose own options or values the checks refuse is left out, and one that leaves fewer
    errors comes first.
    """
    known = errors_in(runner.findings(config))

    def is_right(fix: Fix) -> bool:
        new = (item for item in errors_in(fix.remaining) if not _is_among(item, known))
        return not any(touched(fix).intersection(item.options[:1]) for item in new)

    def complete_fix(fix: Fix) -> Fix:
        whole = _completed(fix, config, runner, (), _TRIES_AFTER_A_CRASH)
        if capped := _within_the_context(fix, whole, config):
            return _completed(capped, config, runner, (), _TRIES_AFTER_A_CRASH)
        return whole

    def complete(finding: Finding) -> Finding:
        fixes = map(complete_fix, finding.fixes)
        right = sorted(filter(is_right, fixes), key=lambda fix: len(errors_in(fix.remaining)))
        return replace(finding, fixes=tuple(right))

    return tuple(map(complete, findings))


def _within_the_context(fix: Fix, whole: Fix, config: Config) -> Fix | None:
    """Returns a fix that raises a length only as far as the model's context, if it went beyond."""
    limits = (limit for item in whole.remaining if item.id == "context" for limit in item.fixes)
    for limit in limits:
        if limit.changes.keys() == fix.changes.keys():
            ((name, length),) = limit.changes.items()
            if config.size_or(name, 0) < int(length or 0):
                return replace(fix, title=limit.title, changes=limit.changes)
    return None


def _is_among(finding: Finding, others: Iterable[Finding]) -> bool:
    return problem_of(finding) in map(problem_of, others)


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
    if (written := with_before_values(fix, config)).safety == "manual":
        return written
    own = touched(fix)

    def allows(step: Fix) -> bool:
        return step.safety == "safe" and (not touched(step) & own or _respells(step, fix))

    plan = search(runner, applied(config.settings, fix), allows, ignored=ignored, tries=tries)
    for step in plan.steps:
        if _respells(step, fix):
            others = {key: text for key, text in fix.changes.items() if key not in step.changes}
            fix = replace(fix, changes=others | _values(step))
    if further := [step for step in plan.steps if not touched(step) & own]:
        titles = "; ".join(step.title[0].lower() + step.title[1:] for step in further)
        fix = replace(
            merged(fix, further),
            detail=f"{fix.detail} To pass the other checks, it will also {titles}.".strip(),
        )
    return _with_remaining(fix, config, plan)


def _values(fix: Fix) -> dict[str, str | None]:
    return {name: text for name, text in fix.changes.items() if text is not None}


def _respells(step: Fix, fix: Fix) -> bool:
    """Returns whether the step only adds Hydra's `+` to an option that the fix sets."""
    added = _values(step).items()
    return bool(added) and all(
        name.startswith("+") and fix.changes.get(name[1:]) == text for name, text in added
    )


def _with_remaining(fix: Fix, config: Config, plan: Plan) -> Fix:
    remaining = tuple(
        replace(
            item, fixes=tuple(with_before_values(inner, plan.config) for inner in item.fixes[:1])
        )
        for item in most_urgent_first(plan.left)
        if item.severity != "info" and not item.id.startswith("unchecked-")
    )
    return replace(with_before_values(fix, config), remaining=remaining)


def plan_fix_all(
    settings: Settings,
    runner: RuleRunner,
    locked: Collection[str] = (),
    ticked: Collection[ChangeKey] | None = None,
    others: Iterable[Finding] = (),
) -> Plan:
    """Plans Fix all.

    `ticked` has the changes that are allowed though they are not safe; None allows them all.
    `others` are findings that the search does not go by, whose first allowed fix comes first.
    """
    fixed, config = {name.lstrip("+-") for name in locked}, runner.config(settings)

    def allows(fix: Fix) -> bool:
        is_agreed = fix.safety == "safe" or ticked is None or change_key(fix) in ticked
        return is_agreed and is_a_change(fix) and not touched(fix) & fixed

    first, unfixed = list[Fix](), list[Finding]()
    for finding in others:
        if fix := next(filter(allows, finding.fixes), None):
            first.append(replace(fix, remaining=()))
            settings = applied(settings, fix)
        elif finding.severity == "error":
            unfixed.append(finding)
    plan = search(runner, settings, allows)
    steps = tuple(with_before_values(step, config) for step in (*first, *plan.steps))
    return replace(plan, steps=steps, left=[*unfixed, *plan.left])


def as_one_fix(plan: Plan, config: Config) -> Fix | None:
    if not plan.steps:
        return None
    detail = " ".join(
        f"{step.title}." if step.safety == "safe" else f"{step.title}: {step.detail}"
        for step in plan.steps
    )
    return _with_remaining(merged(Fix("Fix all", detail, "safe"), plan.steps), config, plan)
