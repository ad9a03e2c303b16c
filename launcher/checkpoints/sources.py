"""Works out where a run writes, and which checkpoint it would resume from.

A framework's data file says how it does that, in its `checkpoints` table.
"""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ...triage.findings import Finding, Fix
from ..frameworks import framework_of
from ..options.config import Config, Unknown
from ..small_files import exists, read_small
from ..syntax import Flags

_USUAL_OPTIONS = ("resume_from_checkpoint", "resume_from", "resume")
_NO_PATH = {
    "",
    "auto",
    "never",
    "none",
    "null",
    "true",
    "false",
    "latest",
    "allow",
    "must",
    Flags.BARE,
}


class Source(NamedTuple):
    path: Path
    option: str | None  # which names it; None if the trainer picks it by itself
    is_restricted: bool = True  # whether the trainer may load it with weights_only=True


def habits(config: Config) -> Mapping[str, Any]:
    return framework_of(config.settings.command).data.get("checkpoints", {})


def holds(config: Config, condition: str) -> bool:
    wanted: Mapping[str, str] | None = habits(config).get(condition)
    return wanted is not None and all(
        str(config.maybe(name)).lower() == value for name, value in wanted.items()
    )


def is_output_shared(config: Config) -> bool:
    return holds(config, "shared_if")


def resume_source(config: Config) -> Source | None:
    """None if the run starts afresh, or if its settings do not say."""
    table, output = habits(config), output_folder(config)
    is_restricted = table.get("is_restricted", True)
    options = (
        [config.roles["resume"]] if "resume" in config.roles else [] if table else _USUAL_OPTIONS
    )
    for option in options if "named_if" not in table or holds(config, "named_if") else ():
        value = _given(config, option)
        if value.lower() == "true" and option == "resume_from_checkpoint":
            return _newest_step(output)
        if value.lower() not in _NO_PATH and "://" not in value and "${" not in value:
            return Source(config.path(value), option, is_restricted)
    if not output or not holds(config, "automatic_if"):
        return None
    if "tracker" not in table:
        return _newest_step(output)
    tracked = re.search(
        r'(?:^|"last_global_step": *)(\d{1,12})', read_small(output / table["tracker"])
    )
    return tracked and Source(output / f"global_step_{int(tracked[1])}", None, is_restricted)


def say_how_it_starts(config: Config, source: Source | None) -> Finding:
    table, output, fixes = habits(config), output_folder(config), ()
    if source and exists(source.path):
        from ...triage.checkpoints.inspection import step_number  # slow to load

        step = step_number(source.path)
        title = f"Resumes {'' if step is None else f'step {step:,} '}from {source.path}"
        explanation = (
            f"`{source.option}` names it."
            if source.option
            else "It is the newest in the output folder."
        )
        if not source.option and "afresh" in table:
            detail = (
                "What is there is overwritten as the run saves. A new experiment name keeps it."
            )
            fixes = (Fix("Start afresh instead", detail, "changes-training", table["afresh"]),)
    elif table and not source:
        title = "Starts fresh"
        explanation = f"Checkpoints go to `{output}`." if output else "No checkpoint is named."
    else:
        title = "Starts fresh, as far as its options show"
        explanation = "They name no checkpoint that exists. The program may look for one by itself."
    return Finding("start", "checkpoint", "info", title, explanation, fixes=fixes)


def is_resuming(start: Finding) -> bool:
    return start.title.startswith("Resumes")


def output_folder(config: Config) -> Path | None:
    def filled(name: re.Match[str]) -> str:
        if text := config.text(name[1]):
            return text
        raise Unknown(name[1])

    for template in habits(config).get("folders", ()):
        with suppress(Unknown):
            return Path(os.path.normpath(config.path(re.sub(r"\{(.*?)\}", filled, template))))
    named = _given(config, "output_dir")
    return config.path(named) if named and not habits(config) else None


def _given(config: Config, option: str) -> str:
    """Returns the value as text. Of a program without an adapter, defaults do not count."""
    value = config.maybe(option) if habits(config) or config.is_set(option) else None
    return "" if value is None else str(value)


def _newest_step(output: Path | None) -> Source | None:
    from ...triage.checkpoints.inspection import step_number  # slow to load

    try:
        folders = [path for path in output.iterdir() if os.path.isdir(path)] if output else []  # noqa: PTH112 (never raises)
    except (OSError, ValueError):
        return None
    steps = {number: path for path in folders if (number := step_number(path)) is not None}
    return Source(steps[max(steps)], None) if steps else None
