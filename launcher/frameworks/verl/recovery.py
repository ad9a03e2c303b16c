"""Recovers verl's command from a log. Hydra prints a failed job's overrides as a Python list."""

from __future__ import annotations

import ast
import re
from typing import TYPE_CHECKING

from ..base import Recovered

if TYPE_CHECKING:
    from ....triage.parsing.log import Log

MAIN = "verl.trainer.main_ppo"

_ENTRY_FILE = r"(?:^|/)(verl/trainer/main_\w+|recipe/\w+/main_\w+)\.py$"
_OWN_SCRIPT = r"(?!-|.*-packages/).*\.py"
_OVERRIDE = r"""(?:'[+~\w.@/-]+(?:=(?:\\.|[^'\\])*)?'|"[+~\w.@/-]+=(?:\\.|[^"\\])*")"""
_OVERRIDE_LIST = rf"(?s)\[\s*{_OVERRIDE}(?:\s*,\s*{_OVERRIDE})*+\s*\]"


def recover(log: Log) -> Recovered | None:
    paths = [frame.path.replace("\\", "/") for frame in log.frames]
    entries = [found[1] for path in paths if (found := re.search(_ENTRY_FILE, path))]
    entry = entries[0].replace("/", ".") if entries else MAIN
    if entry == MAIN and any("/agentlightning/" in path for path in paths):
        entry = "agentlightning.verl"
    if "actor_rollout_ref." in log.text:
        for listed in reversed(re.findall(_OVERRIDE_LIST, log.text)):
            overrides = _parse_list(listed)
            if any("actor_rollout_ref." in override for override in overrides):
                script = None if entries or entry != MAIN else _own_script(log)
                program = (script,) if script else ("-m", entry)
                return Recovered(("python3", *program, *overrides))
    is_verl = entries or any("/agentlightning/verl/" in path for path in paths)
    return Recovered(None) if is_verl else None


def _own_script(log: Log) -> str | None:
    """Returns a project's entry point, at whose `main` Hydra starts the traceback."""
    paths = (frame.path for frame in log.frames if frame.function == "main")
    return next((path for path in paths if re.fullmatch(_OWN_SCRIPT, path)), None)


def _parse_list(listed: str) -> list[str]:
    try:
        return ast.literal_eval(listed.replace("\n", ""))
    except (SyntaxError, ValueError):
        return []
