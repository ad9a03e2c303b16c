"""Turns an answer's suggestions into fixes, where the checks pass with them."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from ....triage.core.errors import UserError
from ....triage.core.findings import Finding, Fix, errors_in
from ...checks.launch_checks import run_checks
from ...checks.runner import RuleRunner, Scope
from ...frameworks.fixes import applied
from ...options.config import Config
from .answer import Answer
from .suggestions import Refused, Suggestion, as_change, suggestions_in

_DETAIL = (
    "A language model suggested this. The checks pass with it, but it may not fix the failure, "
    "and it may change what is learned."
)
_NO_SETTINGS = "The log does not show its command, so there are no settings to change."


class Target(NamedTuple):
    """Holds the settings that suggestions are about."""

    config: Config
    scope: Scope  # how much the checks may look at
    complete: Callable[[Finding], Finding]  # makes its fixes ready to apply


class Dropped(NamedTuple):
    setting: str
    why: str


@dataclass(frozen=True)
class Review:
    answer: Answer
    fixes: tuple[Fix, ...] = ()
    dropped: tuple[Dropped, ...] = ()

    @property
    def finding(self) -> Finding:
        """It is never among a run's own findings, so neither a retry nor Fix all can meet it."""
        return _finding(self.fixes)


def review(answer: Answer, find_target: Callable[[], Target | None]) -> Review:
    """Gives one fix for all the suggestions, or failing that, one for each that passes alone."""
    if not (suggestions := suggestions_in(answer)):
        return Review(answer)
    if not (target := find_target()):
        dropped = (Dropped(str(item), _NO_SETTINGS) for item in suggestions)
        return Review(answer, dropped=tuple(dropped))
    changes: dict[Suggestion, tuple[str, str | None]] = {}
    reasons: dict[Suggestion, str] = {}
    for suggestion in suggestions:
        try:
            changes[suggestion] = as_change(suggestion, target.config)
        except Refused as refusal:
            reasons[suggestion] = str(refusal)
    fixes: list[Fix] = []
    if len(changes) > 1:
        with suppress(UserError):
            fixes.append(_checked_fix(dict(changes.values()), target))
            changes.clear()
    for suggestion, change in changes.items():
        try:
            fixes.append(_checked_fix(dict([change]), target))
        except UserError as error:
            reasons[suggestion] = str(error)
    dropped = (Dropped(str(item), reasons[item]) for item in suggestions if item in reasons)
    return Review(answer, tuple(fixes), tuple(dropped))


def _checked_fix(changes: Mapping[str, str | None], target: Target) -> Fix:
    """Raises a UserError with why the changes are not a fix."""
    names = ", ".join(name.rpartition(".")[2] for name in changes)
    fix = Fix(f"Change {names} as the model suggests", _DETAIL, "changes-training", changes)
    settings = replace(target.config.settings, script=None)  # no patch is wanted of the checks
    # The rules come first, or completing could add the real fix to a suggestion that is useless.
    runner = RuleRunner(target.scope)
    _require_no_error(runner.findings(runner.config(applied(settings, fix))))
    if not (completed := target.complete(_finding((fix,))).fixes):
        raise Refused("The checks refuse this value.")
    if target.scope != "command":  # with that scope, the rules are all the checks there are
        fixed = applied(settings, replace(completed[0], script_command=None))
        checked = run_checks(fixed, target.scope, is_local=target.scope != "options")
        _require_no_error(list(checked.findings))
    return completed[0]


def _require_no_error(findings: list[Finding]) -> None:
    if errors := errors_in(findings):
        raise Refused(f"The checks do not pass with it: {errors[0].title}.")


def _finding(fixes: tuple[Fix, ...]) -> Finding:
    return Finding(
        "model-suggestions",
        "config",
        "info",
        "Settings that the model suggests",
        "Nothing applies them unless you do.",
        fixes=fixes,
        options=tuple(dict.fromkeys(name for fix in fixes for name in fix.changes)),
        source="model",
    )
