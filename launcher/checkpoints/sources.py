"""Works out from a run's settings which checkpoint it would resume from."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from ...triage.checkpoints.inspection import step_number
from ..frameworks import framework_of
from ..settings import Settings
from ..syntax import Flags, Overrides

# verl and EasyR1 pass weights_only=False, so no allow-list concerns them.
_UNRESTRICTED_OPTIONS = ("trainer.resume_from_path", "trainer.load_checkpoint_path")
_OPTIONS = ("resume_from_checkpoint", "resume_from", "resume", *_UNRESTRICTED_OPTIONS)
_NO_PATH = {"", "auto", "never", "none", "null", "true", "false", "latest", "allow", "must"}
_VERL_TRACKER = "latest_checkpointed_iteration.txt"
_INTERPOLATION = re.compile(r"\$\{([\w.]+)\}")


class Source(NamedTuple):
    path: Path
    option: str | None  # which names it; None if the trainer picks it by itself
    is_restricted: bool = True  # whether the trainer may load it with weights_only=True


def resume_source(settings: Settings) -> Source | None:
    """None if the run starts afresh, or if its settings do not say."""
    command = settings.command
    framework = framework_of(command)
    output = output_folder(settings)
    if framework.id == "demo":
        is_on = framework.effective(command, "resume") == "auto"
        return _newest_step(output) if is_on else None
    if framework.id == "verl":
        mode = framework.effective(command, "trainer.resume_mode")
        if mode != "resume_path":
            return _tracked_step(output) if mode == "auto" else None
    for option in _OPTIONS:
        value = _given(settings, option) or ""
        if value.lower() == "true" and option == "resume_from_checkpoint":
            return _newest_step(output)
        if value.lower() not in _NO_PATH and "://" not in value and "${" not in value:
            return Source(_placed(settings, value), option, option not in _UNRESTRICTED_OPTIONS)
    return None


def output_folder(settings: Settings) -> Path | None:
    command = settings.command
    framework = framework_of(command)
    value = framework.value(command, "output_folder") or _given(settings, "output_dir")
    if not value:
        return None
    filled = _INTERPOLATION.sub(
        lambda name: Overrides().unquote(framework.effective(command, name[1]) or name[0]), value
    )
    return _placed(settings, filled)


def _given(settings: Settings, option: str) -> str | None:
    words = settings.command[1:]
    return Flags().read(words, option) or Overrides().unquote(Overrides().read(words, option) or "")


def _placed(settings: Settings, value: str) -> Path:
    return Path(settings.folder, value).absolute()


def _newest_step(output: Path | None) -> Source | None:
    try:
        folders = [path for path in output.iterdir() if os.path.isdir(path)] if output else []  # noqa: PTH112 (never raises)
    except (OSError, ValueError):
        return None
    steps = {number: path for path in folders if (number := step_number(path)) is not None}
    return Source(steps[max(steps)], None) if steps else None


def _tracked_step(output: Path | None) -> Source | None:
    try:
        if not output or not (output / _VERL_TRACKER).is_file():
            return None
        with (output / _VERL_TRACKER).open() as tracker:
            step = int(tracker.read(20))
    except (OSError, ValueError):
        return None
    return Source(output / f"global_step_{step}", None, is_restricted=False)
