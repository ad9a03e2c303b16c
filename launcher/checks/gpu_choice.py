"""Works out which part of a run's settings has the last word on the trainer's GPUs."""

import re
import shlex
import time
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from ...triage.core.errors import UserError
from ..frameworks import framework_of
from ..frameworks.launched import LaunchedFramework
from ..frameworks.launcher_gpus import GpuChoice
from ..host.gpus import GpuSnapshot
from ..host.small_files import read_small
from ..options.config import Config
from ..scripts.unparsed_script import script_of
from ..settings import UNKNOWN_START, Settings
from ..settings.script_inputs import ScriptInputs
from ..settings.variables import VISIBLE_GPUS, implied

# Shell code without any of these need not be followed, which saves a sweep seconds.
_MAY_CHOOSE = re.compile(rf"{VISIBLE_GPUS}:?=|\.sh\b|(?:^|[\s;&])(?:source|\.)\s")
_INHERITED = "GPU-inherited"
_KEPT_SECONDS = 3


def given_choice(settings: Settings) -> GpuChoice | None:
    """Returns the GPUs with which the run is started, unless that is left to the shell."""
    if settings.gpus is not None:
        return GpuChoice("the choice of GPUs", implied(settings)[VISIBLE_GPUS])
    if VISIBLE_GPUS in settings.env:
        return GpuChoice(f"the run's `{VISIBLE_GPUS}`", settings.env[VISIBLE_GPUS])
    return None


def overriding_choice(config: Config, found: GpuSnapshot) -> GpuChoice | None:
    """Returns the GPUs that the run takes once it has started, whichever it was given."""
    if not found.gpus:
        return None
    settings, framework = config.settings, framework_of(config.settings)
    if isinstance(framework, LaunchedFramework) and (
        choice := framework.launcher_gpus(config, len(found.gpus))
    ):
        return choice
    variables = tuple({**settings.env, VISIBLE_GPUS: _INHERITED}.items())
    period = int(time.monotonic() / _KEPT_SECONDS)  # a script can be edited
    script = script_of(settings.command)
    text = read_small(Path(settings.folder, script[0])) if script else " ".join(settings.command)
    is_shell_code = script or Path(text.partition(" ")[0]).name in {"bash", "sh", "env"}
    if is_shell_code and _MAY_CHOOSE.search(text):
        devices = _set_by_command(settings.command, settings.folder, variables, period)
        if devices is not None:
            return GpuChoice(f"the script {script[0]}" if script else "the command", devices)
    if _MAY_CHOOSE.search(settings.pre_command):
        devices = _set_by_snippet(settings.pre_command, settings.folder, variables, period)
        if devices is not None:
            return GpuChoice("the set-up snippet", devices)
    return None


@lru_cache(maxsize=8)
def _set_by_command(
    command: tuple[str, ...], folder: str, variables: tuple[tuple[str, str], ...], _period: int
) -> str | None:
    from ..scripts.importer import import_text  # slow to load

    with suppress(UserError):  # what cannot be followed chooses nothing that is known
        imported = import_text(shlex.join(command), ScriptInputs(folder, (), dict(variables)))
        return _if_fixed(imported.call.env.get(VISIBLE_GPUS))
    return None


@lru_cache(maxsize=8)
def _set_by_snippet(
    snippet: str, folder: str, variables: tuple[tuple[str, str], ...], _period: int
) -> str | None:
    from ..scripts.importer import variables_after  # slow to load

    with suppress(UserError):
        after = variables_after(snippet, ScriptInputs(folder, (), dict(variables)))
        return _if_fixed(after.get(VISIBLE_GPUS))
    return None


def _if_fixed(devices: str | None) -> str | None:
    is_fixed = devices is not None and _INHERITED not in devices and UNKNOWN_START not in devices
    return devices if is_fixed else None
