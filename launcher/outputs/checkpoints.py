"""Works out where a run saves, which checkpoint it would resume from, and how to name another."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...triage.core.errors import UserError
from ...triage.core.roles import Role
from ..host.small_files import exists, read_small
from ..options.config import Config, Unknown
from ..options.hydra_source import RUN_DIR
from ..options.usual_roles import is_switch
from ..settings.containers import inner_path
from ..settings.syntax import Flags

_NO_PATH = {
    "",
    "auto",
    "never",
    "none",
    "null",
    "true",
    "false",
    "latest",
    "last",
    "best",
    "hpc",
    "???",
    "allow",
    "must",
    Flags.BARE,
}


class ResumeSource(NamedTuple):
    path: Path
    option: str | None  # which names it; None if the trainer picks it by itself
    is_restricted: bool = True  # whether the trainer may load it with weights_only=True


def condition_met(config: Config, wanted: Mapping[str, str] | None) -> bool:
    """Returns whether the options have these values. An absent condition is never met."""
    if wanted is None:
        return False
    return all(str(config.maybe(name)).lower() == value for name, value in wanted.items())


def is_output_shared(config: Config) -> bool:
    """Returns whether each launch makes a folder of its own inside the output folder."""
    spec = config.spec.checkpoints
    return spec is not None and condition_met(config, spec.shared_if)


def output_folder(config: Config) -> Path | None:
    if not (spec := config.spec.checkpoints):
        named, hydra = config.maybe(Role.OUTPUT_FOLDER), config.schema.hydra_script
        if hydra and hydra.changes_folder and not Path(str(named)).is_absolute():
            run_folder = config.maybe(RUN_DIR)
            return config.path(str(run_folder)) / str(named or "") if run_folder else None
        return config.path(str(named)) if named and named != "???" else None
    for template in spec.folders:
        with suppress(Unknown):
            return Path(os.path.normpath(config.path(config.filled(template))))
    return None


def resume_source(config: Config) -> ResumeSource | None:
    """Returns the checkpoint, or None if the run starts from scratch or that is not known."""
    spec, output = config.spec.checkpoints, output_folder(config)
    is_restricted = not spec or spec.is_restricted
    if not spec or spec.named_if is None or condition_met(config, spec.named_if):
        option, value = config.name(Role.RESUME), str(config.maybe(Role.RESUME))
        if value.lower() == "true" and option.replace("-", "_") == "resume_from_checkpoint":
            return _newest_step(output)
        if value.lower() not in _NO_PATH and "://" not in value and "${" not in value:
            return ResumeSource(config.path(value), option, is_restricted)
    if not spec or not output or not condition_met(config, spec.automatic_if):
        return None
    if not spec.tracker:
        return _newest_step(output)
    tracked = re.search(r'(?:^|"last_global_step": *)(\d{1,12})', read_small(output / spec.tracker))
    return tracked and ResumeSource(output / f"global_step_{int(tracked[1])}", None, is_restricted)


def will_resume(config: Config) -> bool:
    source = resume_source(config)
    return source is not None and exists(source.path)


def resume_changes(config: Config, checkpoint: Path) -> dict[str, str | None]:
    """Returns the changes that make the program go on from this checkpoint."""
    spec, source = config.spec.checkpoints, resume_source(config)
    if source and source.path == checkpoint:
        return {}
    path = config.syntax.quote(inner_path(config.settings, checkpoint))
    if spec and Role.RESUME in config.roles:
        return {**(spec.named_if or {}), config.name(Role.RESUME): path}
    if spec and spec.automatic_if:
        return dict(spec.automatic_if)
    usual = set(map(config.syntax.key, config.spec.role_candidates(None).get(Role.RESUME, ())))
    known = (
        name
        for name in config.schema.fields
        if "resume" in name and config.syntax.key(name) in usual
    )
    is_trainers = exists(checkpoint / "trainer_state.json")
    option = config.name(Role.RESUME) or next(
        known, "resume_from_checkpoint" if is_trainers else ""
    )
    if option and is_switch(config, option) and not is_trainers:  # it finds the file by itself
        field = config.schema.fields.get(option)
        is_bare = config.maybe(option) == Flags.BARE or (field and Flags.BARE in field.choices)
        return {option: Flags.BARE if is_bare else "true"}
    if not option:
        raise UserError(
            f"{checkpoint} is complete, but which option resumes this program from it is not "
            "known. Clone the run, and add that option."
        )
    return {option: path}


def resume_options(config: Config) -> set[str]:
    """Returns every option that `resume_changes` may set."""
    spec = config.spec.checkpoints
    conditions = (spec.named_if or {}) | (spec.automatic_if or {}) if spec else {}
    usual = config.spec.role_candidates(None).get(Role.RESUME, ())
    own = [config.roles[Role.RESUME]] if Role.RESUME in config.roles else []
    return {*conditions, *own, *(name.lstrip("-") for name in usual)}


def _newest_step(output: Path | None) -> ResumeSource | None:
    from ...triage.checkpoints.inspection import step_number  # slow to load

    try:
        folders = [path for path in output.iterdir() if os.path.isdir(path)] if output else []  # noqa: PTH112 (never raises)
    except (OSError, ValueError):
        return None
    steps = {number: path for path in folders if (number := step_number(path)) is not None}
    return ResumeSource(steps[max(steps)], None) if steps else None
