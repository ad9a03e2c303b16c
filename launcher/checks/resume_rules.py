"""Checks the checkpoint that a run would resume from."""

import os
import time
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from pathlib import Path

from ...triage.checkpoints import advice
from ...triage.checkpoints.checkpoint_file import CheckpointFile
from ...triage.checkpoints.inspection import Inspection, inspect
from ...triage.core.errors import UserError
from ...triage.core.findings import Finding, Fix
from ...triage.core.numbers import count
from ...triage.core.roles import Role
from ..frameworks import framework_of
from ..host.near_paths import nearest_path
from ..host.small_files import exists
from ..options.config import Config, Unknown
from ..options.divisibility import gpu_total
from ..options.rules import set_option
from ..outputs.checkpoints import ResumeSource
from ..settings import Settings
from .allow_list import allow_in_run, already_allowed, names_for, read_on_resume

# What transformers' Trainer allows by itself for its RNG state, under NumPy 2.
_ALLOWED_BY_TRAINER = {
    "numpy._core.multiarray._reconstruct",
    "numpy.ndarray",
    "numpy.dtype",
    "numpy.dtypes.UInt32DType",
}
_RECENT_SECONDS = 30  # checks run at every edit
_MOST_STAMPED = 200


def check_resuming(config: Config, source: ResumeSource) -> list[Finding]:
    settings = config.settings
    if source.option == "resume" and not exists(source.path):
        return []  # many programs take a mode or a run's id there
    try:
        inspection = _recent_inspection(
            source.path, int(time.monotonic() / _RECENT_SECONDS), _changed(source.path)
        )
    except UserError as error:
        if config.schema.source.uses_lightning and not exists(source.path):
            return [_absent(config, source)]
        title = "The checkpoint to resume from could not be checked"
        return [Finding("unchecked-checkpoint", "checkpoint", "warning", title, str(error))]
    files = list(inspection.files) if source.path.is_file() else read_on_resume(inspection.files)
    inspection = replace(inspection, files=tuple(files))
    findings = advice.dangers(inspection, files)
    if not findings and source.is_restricted:
        findings += _refusals(inspection, source, settings)
    findings += _damage(inspection, source, config)
    findings += _other_world_size(inspection, config)
    origin = f"The run would resume from `{source.path}`.\n\n"
    return [replace(item, explanation=origin + item.explanation) for item in findings]


def _absent(config: Config, source: ResumeSource) -> Finding:
    """Lightning stops where its checkpoint is missing. Other programs may start from scratch."""
    option = str(source.option)
    detail = "What the checkpoint had learned is not used."
    fixes = [Fix("Start from scratch", detail, "changes-training", {option: None})]
    if meant := nearest_path(config.settings.folder, config.text(option)):
        changes = {option: config.syntax.quote(meant)}
        detail = "That is the nearest path; see that it fits."
        fixes.insert(0, Fix(f"Resume from {meant}", detail, "changes-training", changes))
    title, explanation = (
        f"The checkpoint {source.path.name} does not exist",
        f"There is no `{source.path}`.",
    )
    return Finding(
        "missing-file",
        "checkpoint",
        "error",
        title,
        explanation,
        fixes=tuple(fixes),
        options=(option,),
    )


@lru_cache(maxsize=1)
def _recent_inspection(path: Path, _period: int, _stamps: object) -> Inspection:
    return inspect(path)


def _changed(path: Path) -> object:
    with suppress(OSError, ValueError):
        files = [path, *islice(path.rglob("*"), _MOST_STAMPED)]
        return tuple((stat.st_mtime_ns, stat.st_size) for stat in map(Path.stat, files))
    return None


def _damage(inspection: Inspection, source: ResumeSource, config: Config) -> list[Finding]:
    # A file in a format that is not known here may be one that the trainer reads, or none at all.
    is_certain = inspection.missing or any(
        file.problem and file.format != "unknown" and not file.is_past_limit
        for file in inspection.files
    )
    findings = advice.damage(inspection)
    if not is_certain:
        return [replace(finding, severity="warning") for finding in findings]
    earlier = _earlier_step(inspection, source, config)
    return [replace(finding, fixes=(*earlier, *finding.fixes)) for finding in findings]


def _earlier_step(inspection: Inspection, source: ResumeSource, config: Config) -> list[Fix]:
    if not source.option or not inspection.steps or inspection.steps[0].path != source.path:
        return []
    try:
        steps = inspect(source.path.parent).steps
    except UserError:
        return []
    complete = [
        step
        for step in steps
        if not step.problem
        and step.path.parent == source.path.parent
        and step.number < inspection.steps[0].number
    ]
    is_overridable = framework_of(config.settings).arguments_override_files
    if not complete or not (is_overridable or config.is_given(source.option)):
        return []
    path = config.syntax.quote(str(complete[-1].path))
    detail = "That is the newest complete step before it. The steps since then are trained again."
    title = f"Resume from step {complete[-1].number:,}"
    return [Fix(title, detail, "changes-training", {source.option: path})]


def _refusals(inspection: Inspection, source: ResumeSource, settings: Settings) -> list[Finding]:
    if settings.env.get(advice.UNRESTRICTED) == "1":
        return []
    allowed = set(already_allowed(settings))
    is_trainers = os.path.isfile(source.path / "trainer_state.json")  # noqa: PTH113 (never raises)

    def is_refused(file: CheckpointFile) -> bool:
        by_trainer = _ALLOWED_BY_TRAINER if is_trainers and file.purpose == "rng-state" else ()
        return bool(set(file.allow_list).difference(allowed, by_trainer))

    refused = list(filter(is_refused, inspection.files))
    if not refused:
        return []
    names = names_for(refused)
    explanation = (
        f"If it loads {advice.listed([inspection.shown(file.path) for file in refused])} with "
        f"`weights_only=True`, the default since PyTorch 2.6, torch refuses "
        f"{advice.listed([name for name in names if name not in allowed])}."
    )
    title = "torch may refuse the checkpoint to resume from"
    fixes = (allow_in_run(names, settings), advice.allow_in_code(names))
    return [Finding("resume-refused", "unsafe-pickle", "warning", title, explanation, fixes=fixes)]


def _other_world_size(inspection: Inspection, config: Config) -> list[Finding]:
    saved, gpus = inspection.world_size, None
    with suppress(Unknown):
        gpus = gpu_total(config)
    is_in_names = any("_world_size_" in file.path.name for file in inspection.files)
    if not is_in_names or not gpus or not saved or gpus == saved:
        return []
    title = f"The checkpoint was saved on {count(saved, 'GPU')}, and this run has {gpus}"
    explanation = "Each rank reads the shard with its own number and the world size in its name."
    detail = f"Use {count(saved, 'GPU')}, or merge the shards and start a new run from that model."
    fixes = (Fix("Resume on as many GPUs as saved it", detail, "manual"),)
    if gpus == config.maybe(Role.GPU_COUNT):
        fixes = (set_option(config, Role.GPU_COUNT, saved), *fixes)
    options = (config.name(Role.GPU_COUNT),)
    return [
        Finding(
            "resume-world-size",
            "checkpoint",
            "error",
            title,
            explanation,
            fixes=fixes,
            options=options,
        )
    ]
