"""Warns of a command that exits before its work has ended, and offers the form that waits."""

import shlex
from collections.abc import Iterator

from ...triage.core.findings import Finding, Fix
from ..host.hand_offs import may_hand_off
from ..options.config import Config
from ..options.rules import finding, manual_fix

_LONGEST_SHOWN = 200


def hand_off_findings(config: Config) -> Iterator[Finding]:
    settings = config.settings
    if not may_hand_off(settings):
        return
    from ..scripts.hand_off_calls import hand_offs_of  # slow to load

    if not (found := next((item for item in hand_offs_of(settings) if item.is_the_work), None)):
        return
    receiver, waiting = found.hand_off
    at = len(settings.command) - len(found.command)
    is_own = not found.place and settings.command[at:] == found.command
    if not waiting:
        fix = manual_fix("Run the training itself", receiver.advice)
    elif is_own:
        command, detail = (*settings.command[:at], *waiting), f"Run `{_shown(waiting)}`."
        fix = Fix("Wait for the work to end", detail, "safe", script_command=command)
    else:
        fix = manual_fix("Make the script wait", f"Write `{_shown(waiting)}` there.")
    subject = f"Line {found.place}" if found.place else "The command"
    yield finding(
        config,
        "hands-off",
        "interrupted",
        f"{subject} hands the work to {receiver.name}",
        "Its exit status does not say how the work ends. The run will read as handed off, without "
        "a diagnosis, and Stop will not reach the work.",
        fixes=[fix],
        severity="warning",
        values={"receiver": receiver.name},
    )


def _shown(command: tuple[str, ...]) -> str:
    text = " ".join(shlex.join(command).replace("`", "'").split())
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN].rpartition(' ')[0]} …"
