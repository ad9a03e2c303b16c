"""Derives the environment variables that follow from the settings alone."""

import os
from collections.abc import Mapping, Sequence

from ...resources import FOLDER
from . import Settings

ALLOW_GLOBALS = "TRAINMEDIC_ALLOW_GLOBALS"


def implied(settings: Settings, inherited: Mapping[str, str] = os.environ) -> dict[str, str]:
    """Returns the variables that carry out the settings' GPUs, allow-list and overlays."""
    env: dict[str, str] = {}
    if settings.gpus is not None:
        env["CUDA_VISIBLE_DEVICES"] = ",".join(map(str, settings.gpus))
    hooks = [str(FOLDER / "allow_list_hook")] if settings.env.get(ALLOW_GLOBALS) else []
    if hooks or settings.overlays:
        users = settings.env.get("PYTHONPATH", inherited.get("PYTHONPATH"))
        env["PYTHONPATH"] = prepended([*hooks, *settings.overlays], users)
    return env


def prepended(folders: Sequence[str], search_path: str | None) -> str:
    """Returns a search path such as PATH with these folders first, and no folder twice."""
    rest = search_path.split(os.pathsep) if search_path else []
    return os.pathsep.join(dict.fromkeys([*folders, *rest]))
