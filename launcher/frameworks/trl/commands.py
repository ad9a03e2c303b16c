"""Tells which of TRL's own scripts a command runs."""

from pathlib import Path

from ...settings.launchers import started
from ..base import Command

SUBCOMMANDS = ("sft", "dpo", "grpo", "rloo", "kto", "reward", "distillation")
_SCRIPTS = "trl.scripts."


def subcommand_at(command: Command) -> int | None:
    """Returns where the subcommand stands, if this is the `trl` command."""
    for at, word in enumerate(command[1:], 1):
        if word in SUBCOMMANDS and Path(command[at - 1]).name in {"trl", "trl.cli"}:
            return at
        if word.endswith(".py"):
            break
    return None


def own_script(command: Command) -> str | None:
    """Returns which of TRL's own scripts the command runs."""
    if at := subcommand_at(command):
        return command[at]
    found = started(command)
    name = found.program.removeprefix(_SCRIPTS) if found and _SCRIPTS in found.program else None
    return name if name in SUBCOMMANDS else None
