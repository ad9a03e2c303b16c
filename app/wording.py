"""Words that the window and the command line share."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ..launcher.environment import ALLOW_GLOBALS, implied
from ..launcher.settings import Settings, shell_text
from ..launcher.withheld import without_secrets
from ..triage.findings import Evidence, Fix, Safety

if TYPE_CHECKING:  # `inspect` must not wait for these to load
    from ..launcher.reports import FixOutcome
    from ..launcher.runs.record import Run

SAFETY: dict[Safety, str] = {
    "safe": "Safe",
    "changes-training": "Changes training",
    "needs-trust": "Needs trust",
    "manual": "By hand",
}
FIX_OUTCOMES: dict[FixOutcome, str] = {
    "pending": "Trying the fix",
    "worked": "The fix worked",
    "same-failure": "The fix did not work",
    "other-failure": "After the fix, it failed in another way",
    "undecided": "The run ended before it could show whether the fix worked",
}


class Change(NamedTuple):
    name: str
    before: str
    after: str


def changes(before: Mapping[str, str | None], after: Mapping[str, str | None]) -> list[Change]:
    return [
        Change(name, _value(name, before.get(name)), _value(name, value))
        for name, value in after.items()
    ]


def changes_of(fix: Fix) -> list[Change]:
    return changes(fix.before, {**fix.changes, **fix.env})


def _value(name: str, value: str | None) -> str:
    if value is None:
        return "not set"
    return value.replace(",", ", ") if name == ALLOW_GLOBALS else value


def command_text(settings: Settings) -> str:
    """Ready for bash, apart from secrets."""
    shown = without_secrets(settings)
    return shell_text(shown.command, {**shown.env, **implied(shown)})


def place(evidence: Evidence) -> str:
    file = f" of {'/'.join(Path(evidence.file).parts[-2:])}" if evidence.file else ""
    return ", ".join(filter(None, [f"line {evidence.line:,}{file}", evidence.worker]))


def duration(seconds: float) -> str:
    minutes, second = divmod(max(0, round(seconds)), 60)
    hour, minute = divmod(minutes, 60)
    if hour:
        return f"{hour}h {minute:02}m"
    return f"{minute}m {second:02}s" if minute else f"{second}s"


def progress(run: Run, step: int | None = None) -> str:
    """What follows the status, as in "failed at step 3, after 41s, exit status 1"."""
    parts = [] if step is None else [f"at step {step:,}"]
    if run.seconds is not None:
        parts.append(f"{'for' if run.status == 'running' else 'after'} {duration(run.seconds)}")
    if run.status == "failed" and run.exit_code:
        code = run.exit_code
        parts.append(f"exit status {code}" if code > 0 else f"signal {-code}")
    return ", ".join(parts)
