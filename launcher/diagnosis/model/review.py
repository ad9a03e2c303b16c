"""Turns an answer's suggestions into fixes, where the checks pass with them."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from ....triage.core.errors import UserError
from ....triage.core.findings import Finding, Fix, errors_in
from ...checks.fix_search import problem_of
from ...checks.launch_checks import run_checks
from ...checks.runner import RuleRunner
from ...frameworks.fixes import applied, with_before_values
from .answer import Answer
from .suggestions import Refused, Suggestion, as_change, suggestions_in
from .targets import Target

_DETAIL = (
    "A language model suggested this. The checks pass with it, but it may not fix the failure, "
    "and it may change what is learned."
)
_NO_SETTINGS = "The log does not show its command, so there are no settings to change."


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
    config, scope = target.config, target.scope
    settings = replace(config.settings, script=None)  # no patch is wanted of the checks
    runner = RuleRunner(scope, config.schema.releases)
    before = runner.findings(runner.config(settings))
    _require_a_pass(runner.findings(runner.config(applied(settings, fix))), before)
    ready = target.complete((_finding((with_before_values(fix, config),)),))[0].fixes[0]
    if scope != "command":  # for which the rules are all the checks that there are
        fixed = applied(settings, replace(ready, script_command=None))
        _require_no_error(run_checks(fixed, scope, is_local=scope != "options").findings)
    return ready


def _require_a_pass(after: Sequence[Finding], before: Sequence[Finding]) -> None:
    """A new warning counts too, since a rule only warns where the version is not known."""
    _require_no_error(after)
    known = set(map(problem_of, before))
    for finding in after:
        if finding.severity == "warning" and problem_of(finding) not in known:
            raise Refused(f"The checks warn of it: {finding.title}.")


def _require_no_error(findings: Sequence[Finding]) -> None:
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
