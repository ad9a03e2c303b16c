"""Derives the environment variables that follow from the settings alone."""

import os
from collections.abc import Mapping

from ...resources import FOLDER
from . import Settings

ALLOW_GLOBALS = "TRAINMEDIC_ALLOW_GLOBALS"


def implied(settings: Settings, inherited: Mapping[str, str] = os.environ) -> dict[str, str]:
    """Returns the variables that carry out the settings' choice of GPUs and their allow-list."""
    env: dict[str, str] = {}
    if settings.gpus is not None:
        env["CUDA_VISIBLE_DEVICES"] = ",".join(map(str, settings.gpus))
    if settings.env.get(ALLOW_GLOBALS):
        users = settings.env.get("PYTHONPATH", inherited.get("PYTHONPATH"))
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(FOLDER / "allow_list_hook"), users]))
    return env
