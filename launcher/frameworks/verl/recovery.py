"""Recovers verl's command from a log. Hydra prints a failed job's overrides as a Python list."""

from __future__ import annotations

import ast
import re
from typing import TYPE_CHECKING

from ..base import Command, Recovered

if TYPE_CHECKING:
    from ....triage.parsing.log import Log

MAIN = "verl.trainer.main_ppo"

_ENTRY_FILE = r"(?:^|/)(verl/trainer/main_\w+|recipe/\w+/main_\w+)\.py$"
_OWN_SCRIPT = r"(?!-|.*-packages/).*\.py"
_OVERRIDE = r"""(?:'[+~\w.@/-]+(?:=(?:\\.|[^'\\])*)?'|"[+~\w.@/-]+=(?:\\.|[^"\\])*")"""
_OVERRIDE_LIST = rf"(?s)\[\s*{_OVERRIDE}(?:\s*,\s*{_OVERRIDE})*+\s*\]"


def recover(log: Log) -> Recovered | None:
    if "actor_rollout_ref." in log.text:
        for listed in reversed(re.findall(_OVERRIDE_LIST, log.text)):
            overrides = _parse_list(listed)
            if any("actor_rollout_ref." in override for override in overrides):
                return Recovered((*start_of(log), *overrides))
    is_verl = _entry(log) or any("/agentlightning/verl/" in frame.path for frame in log.frames)
    return Recovered(None) if is_verl else None


def start_of(log: Log) -> Command:
    """Returns the words before the overrides, for the entry point that the tracebacks show."""
    entry = _entry(log)
    if entry in {None, MAIN} and any("/agentlightning/" in frame.path for frame in log.frames):
        entry = "agentlightning.verl"
    script = None if entry else _own_script(log)
    return ("python3", script) if script else ("python3", "-m", entry or MAIN)


def _entry(log: Log) -> str | None:
    entries = (re.search(_ENTRY_FILE, frame.path) for frame in log.frames)
    return next((found[1].replace("/", ".") for found in entries if found), None)


def _own_script(log: Log) -> str | None:
    """Returns a project's entry point, at whose `main` Hydra starts the traceback."""
    paths = (frame.path for frame in log.frames if frame.function == "main")
    return next((path for path in paths if re.fullmatch(_OWN_SCRIPT, path)), None)


def _parse_list(listed: str) -> list[str]:
    try:
        return ast.literal_eval(listed.replace("\n", ""))
    except (SyntaxError, ValueError):
        return []
