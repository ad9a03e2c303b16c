"""A bounded search for the fewest changes that leave no error.

Each error offers a few fixes. The search tries them depth first, best first, and keeps the
sequence that leaves the fewest errors, then changes training least, then is shortest.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from ...triage.findings import Finding, Fix, Safety
from ..fixes import applied
from ..settings import Settings
from .judge import Judge

Fault = tuple[str, tuple[str, ...]]

_BY_RISK: tuple[Safety, ...] = ("safe", "changes-training", "needs-trust", "manual")
_MOST_STEPS = 24


@dataclass(frozen=True)
class Plan:
    steps: tuple[Fix, ...]
    settings: Settings  # after them
    left: list[Finding]


def fault_of(finding: Finding) -> Fault:
    return finding.id, finding.options[:1]


def touched(fix: Fix) -> set[str]:
    return {name.lstrip("+~") for name in (*fix.changes, *fix.env)}


def search(
    judge: Judge,
    settings: Settings,
    allows: Callable[[Fix], bool],
    *,
    ignored: Collection[Fault] = (),
    tries: int = 100,
) -> Plan:
    best: tuple[tuple[int, int, int], Plan] | None = None
    seen: dict[object, tuple[int, int, int]] = {}

    def visit(plan: Plan, given_up: frozenset[Fault]) -> None:
        nonlocal best, tries
        errors = [
            item for item in plan.left if item.severity == "error" and fault_of(item) not in ignored
        ]
        risky = sum(step.safety != "safe" for step in plan.steps)
        if best is None or (len(errors), risky, len(plan.steps)) < best[0]:
            best = (len(errors), risky, len(plan.steps)), plan
        offers = {
            fault_of(item): [fix for fix in item.fixes if fix.safety != "manual" and allows(fix)]
            for item in errors
        }
        given_up |= {fault for fault, fixes in offers.items() if not fixes}
        fault = next((fault for fault in offers if fault not in given_up), None)
        if not fault or len(plan.steps) == _MOST_STEPS:
            return
        settled: list[set[str]] = []  # options for which a value was found that brings no new fault
        for fix in sorted(offers[fault], key=lambda fix: fix.safety != "safe"):
            least = (
                len(given_up & offers.keys()),
                risky + (fix.safety != "safe"),
                len(plan.steps) + 1,
            )
            if tries <= 0 or least >= best[0] or (fix.safety == "safe" and touched(fix) in settled):
                continue
            changed = applied(plan.settings, fix)
            state = (changed.command, tuple(changed.env.items()))
            if state not in seen or least < seen[state]:
                seen[state], tries, left = least, tries - 1, judge(changed)
                if {fault_of(item) for item in left if item.severity == "error"} <= {
                    *offers,
                    *ignored,
                } - {fault}:
                    settled.append(touched(fix))
                visit(Plan((*plan.steps, fix), changed, left), given_up)
        if (len(given_up) + 1, risky, len(plan.steps)) < best[0]:
            visit(plan, given_up | {fault})

    visit(Plan((), settings, judge(settings)), frozenset())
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
    """One fix that does all of these, as risky as its riskiest part."""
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
    return replace(first, changes=changes, env=env, safety=safety, deletes_checkpoints=deletes)
