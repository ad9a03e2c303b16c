"""Puts the recorder of crash values into a local run's environment, and nowhere in its settings."""

import os
from collections.abc import Mapping
from pathlib import Path

from ...resources import FOLDER
from ...triage.core.errors import UserError
from ..host.preferences import preferences_or_defaults
from ..settings.variables import prepended

VALUES_FOLDER = "values"  # in the run's
SWITCH = "TRAINMEDIC_RECORD_VALUES"

_FOLDER_VARIABLE = "TRAINMEDIC_VALUES_FOLDER"
_USERS_BASH_ENV = "TRAINMEDIC_BASH_ENV"
_HOOK = FOLDER / "values_hook"
_KEEPER = str(_HOOK / "keep_hook.sh")
# Python takes it for the same folder. It tells the hook that the run had no PYTHONPATH.
_FOR_AN_EMPTY_PATH = f"{_HOOK}/."
_ANSWERS = {"1": True, "true": True, "0": False, "false": False}
_EXPANDED = set("$`~\\")  # in BASH_ENV


def require_valid_switch(env: Mapping[str, str]) -> None:
    if env.get(SWITCH, "").strip().lower() not in {"", *_ANSWERS}:
        raise UserError(f"{SWITCH} is 1 or 0, not {env[SWITCH]!r}.")


def with_recorder(env: Mapping[str, str], run_folder: Path) -> dict[str, str]:
    """Returns a run's complete environment, which may be inherited from another run."""
    changed = {name: text for name, text in env.items() if name != _FOLDER_VARIABLE}
    if not _is_recording(env) or os.pathsep in str(_HOOK):
        return changed
    users = env.get("PYTHONPATH")
    changed["PYTHONPATH"] = prepended([str(_HOOK)], users) if users else _FOR_AN_EMPTY_PATH
    changed[_FOLDER_VARIABLE] = str(run_folder.absolute() / VALUES_FOLDER)
    start_up = env.get("BASH_ENV", _KEEPER)
    if start_up == _KEEPER:
        return changed | {"BASH_ENV": _KEEPER}
    if _EXPANDED.intersection(start_up):  # only Bash itself can tell which file that is
        return changed
    return changed | {"BASH_ENV": _KEEPER, _USERS_BASH_ENV: start_up}


def _is_recording(env: Mapping[str, str]) -> bool:
    answer = _ANSWERS.get(env.get(SWITCH, "").strip().lower())
    return preferences_or_defaults().record_values if answer is None else answer
