"""Searches, within bounds, for the fewest changes that leave no error.

Each error offers a few fixes. The search tries them depth first, best first, and keeps the
sequence that leaves the fewest errors, then changes training least, then is shortest.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from ...triage.core.errors import UserError
from ...triage.core.findings import Finding, Fix, Safety
from ..frameworks.fixes import applied
from ..options.config import Config
from ..settings import Settings
from .runner import RuleRunner

Problem = tuple[str, tuple[str, ...]]

ChangeKey = frozenset[tuple[str, str | None]]

_BY_RISK: tuple[Safety, ...] = ("safe", "changes-training", "needs-trust", "manual")
_MOST_STEPS = 24


@dataclass(frozen=True)
class Plan:
    steps: tuple[Fix, ...]
    config: Config  # after them
    left: list[Finding]

    @property
    def settings(self) -> Settings:
        return self.config.settings


def problem_of(finding: Finding) -> Problem:
    return finding.id, finding.options[:1]


def change_key(fix: Fix) -> ChangeKey:
    """Returns what a fix does, by which a user's consent to it is remembered."""
    return frozenset({**fix.changes, **fix.env}.items())


def is_a_change(fix: Fix) -> bool:
    """Returns whether applying it to the settings is all that the fix takes."""
    return fix.safety != "manual" and not fix.packages


def touched(fix: Fix) -> set[str]:
    return {name.lstrip("+~") for name in (*fix.changes, *fix.env)}


def search(
    runner: RuleRunner,
    settings: Settings,
    allows: Callable[[Fix], bool],
    *,
    ignored: Collection[Problem] = (),
    tries: int = 100,
) -> Plan:
    best: tuple[tuple[int, int, int], Plan] | None = None
    seen: dict[object, tuple[int, int, int]] = {}

    def visit(plan: Plan, given_up: frozenset[Problem]) -> None:
        nonlocal best, tries
        errors = [
            item
            for item in plan.left
            if item.severity == "error" and problem_of(item) not in ignored
        ]
        risky = sum(step.safety != "safe" for step in plan.steps)
        if best is None or (len(errors), risky, len(plan.steps)) < best[0]:
            best = (len(errors), risky, len(plan.steps)), plan
        offers = {
            problem_of(item): [fix for fix in item.fixes if is_a_change(fix) and allows(fix)]
            for item in errors
        }
        given_up |= {problem for problem, fixes in offers.items() if not fixes}
        problem = next((problem for problem in offers if problem not in given_up), None)
        if not problem or len(plan.steps) == _MOST_STEPS:
            return
        settled: list[
            set[str]
        ] = []  # options for which a value was found that brings no new problem
        for fix in sorted(offers[problem], key=lambda fix: fix.safety != "safe"):
            least = (
                len(given_up & offers.keys()),
                risky if fix.safety == "safe" else risky + 1,
                len(plan.steps) + 1,
            )
            if tries <= 0 or least >= best[0] or (fix.safety == "safe" and touched(fix) in settled):
                continue
            try:
                changed = applied(plan.settings, fix)
            except UserError:  # its config file cannot be copied
                continue
            state = (changed.command, tuple(changed.env.items()))
            if state not in seen or least < seen[state]:
                seen[state], tries, config = least, tries - 1, runner.config(changed)
                left = runner.findings(config)
                if {problem_of(item) for item in left if item.severity == "error"} <= {
                    *offers,
                    *ignored,
                } - {problem}:
                    settled.append(touched(fix))
                visit(Plan((*plan.steps, fix), config, left), given_up)
        if (len(given_up) + 1, risky, len(plan.steps)) < best[0]:
            visit(plan, given_up | {problem})

    start = runner.config(settings)
    visit(Plan((), start, runner.findings(start)), frozenset())
    assert best
    return replace(best[1], steps=_without_overwritten(best[1].steps))


def _without_overwritten(steps: tuple[Fix, ...]) -> tuple[Fix, ...]:
    def is_overwritten(at: int) -> bool:
        names = {*steps[at].changes, *steps[at].env}
        return any(
            names == {*later.changes, *later.env} and later.safety == steps[at].safety
            for later in steps[at + 1 :]
        )

    return tuple(step for at, step in enumerate(steps) if not is_overwritten(at))


def merged(first: Fix, steps: Sequence[Fix]) -> Fix:
    """Returns one fix that does all of these, as risky as its riskiest part."""
    changes, env = dict(first.changes), dict(first.env)
    for step in steps:
        for name, value in step.changes.items():
            added = (
                known
                for known, text in changes.items()
                if text is not None and known.lstrip("+") == name.lstrip("+")
            )
            changes[next(added, name)] = value
        env |= step.env
    safety = max((fix.safety for fix in (first, *steps)), key=_BY_RISK.index)
    deletes = any(fix.deletes_checkpoints for fix in (first, *steps))
    return replace(
        first,
        changes=changes,
        env=env,
        safety=safety,
        deletes_checkpoints=deletes,
        in_files=first.in_files.union(*(step.in_files for step in steps)),
    )
