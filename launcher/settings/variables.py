"""Derives the environment variables that follow from the settings alone."""

import os
from collections.abc import Mapping, Sequence

from ...resources import FOLDER
from . import Settings

ALLOW_GLOBALS = "TRAINMEDIC_ALLOW_GLOBALS"
VISIBLE_GPUS = "CUDA_VISIBLE_DEVICES"

_BEFORE_SNIPPET = "trainmedic_gpus=${CUDA_VISIBLE_DEVICES-all}"
_AFTER_SNIPPET = """
IFS=', ' read -ra trainmedic_asked <<< "${CUDA_VISIBLE_DEVICES-all}"
for trainmedic_gpu in ${trainmedic_asked[@]+"${trainmedic_asked[@]}"}; do
    [[ $trainmedic_gpus != all && $trainmedic_gpu != -1 ]] || break
    [[ ,${trainmedic_gpus// /}, != *,"$trainmedic_gpu",* ]] || continue
    echo "trainmedic: the set-up snippet chose GPUs ${CUDA_VISIBLE_DEVICES-all}," \\
        "but CUDA_VISIBLE_DEVICES stays '$trainmedic_gpus'." >&2
    export CUDA_VISIBLE_DEVICES=$trainmedic_gpus
    break
done
"""


def implied(settings: Settings, inherited: Mapping[str, str] = os.environ) -> dict[str, str]:
    """Returns the variables that carry out the settings' GPUs, allow-list and overlays."""
    env: dict[str, str] = {}
    if settings.gpus is not None:
        env[VISIBLE_GPUS] = ",".join(map(str, settings.gpus))
    hooks = [str(FOLDER / "allow_list_hook")] if settings.env.get(ALLOW_GLOBALS) else []
    if hooks or settings.overlays:
        users = settings.env.get("PYTHONPATH", inherited.get("PYTHONPATH"))
        env["PYTHONPATH"] = prepended([*hooks, *settings.overlays], users)
    return env


def visible_at_start(settings: Settings) -> str | None:
    """Returns CUDA_VISIBLE_DEVICES from the chosen GPUs, the run's variables or the shell."""
    return {**settings.env, **implied(settings)}.get(VISIBLE_GPUS, os.environ.get(VISIBLE_GPUS))


def keeping_gpus(snippet: str) -> str:
    """Returns shell code that runs the snippet, which may give up GPUs but cannot take others."""
    return f"{_BEFORE_SNIPPET}\n{snippet}\n{_AFTER_SNIPPET}"


def prepended(folders: Sequence[str], search_path: str | None) -> str:
    """Returns a search path such as PATH with these folders first, and no folder twice."""
    rest = search_path.split(os.pathsep) if search_path else []
    return os.pathsep.join(dict.fromkeys([*folders, *rest]))
