"""The check before launch of the checkpoint that a run would resume from."""

import os
from dataclasses import replace

from ...triage.checkpoints import advice
from ...triage.checkpoints.files import CheckpointFile
from ...triage.checkpoints.inspection import Inspection, inspect
from ...triage.errors import UserError
from ...triage.findings import Finding, Fix
from ...triage.numbers import count
from ..frameworks import framework_of
from ..settings import Settings
from .allowing import allow_in_run, already_allowed, names_for, read_on_resume
from .sources import Source, resume_source

# What transformers' Trainer allows by itself for its RNG state, under NumPy 2.
_ALLOWED_BY_TRAINER = {
    "numpy._core.multiarray._reconstruct",
    "numpy.ndarray",
    "numpy.dtype",
    "numpy.dtypes.UInt32DType",
}


def check_resuming(settings: Settings) -> list[Finding]:
    source = resume_source(settings)
    if not source:
        return []
    if source.option == "resume" and not os.path.exists(source.path):  # noqa: PTH110 (never raises)
        return []  # many programs take a mode or a run's id there
    try:
        inspection = inspect(source.path)
    except UserError as error:
        title = "The checkpoint to resume from could not be checked"
        return [Finding("unchecked-checkpoint", "checkpoint", "warning", title, str(error))]
    files = list(inspection.files) if source.path.is_file() else read_on_resume(inspection.files)
    inspection = replace(inspection, files=tuple(files))
    findings = advice.dangers(inspection, files)
    if not findings and source.is_restricted:
        findings += _refusals(inspection, source, settings)
    findings += _damage(inspection, source, settings)
    findings += _other_world_size(inspection, settings)
    origin = f"The run would resume from `{source.path}`.\n\n"
    return [replace(item, explanation=origin + item.explanation) for item in findings]


def _damage(inspection: Inspection, source: Source, settings: Settings) -> list[Finding]:
    # A file in a format that is not known here may be one that the trainer reads, or none at all.
    is_certain = inspection.missing or any(
        file.problem and file.format != "unknown" and not file.is_past_limit
        for file in inspection.files
    )
    findings = advice.damage(inspection)
    if not is_certain:
        return [replace(finding, severity="warning") for finding in findings]
    earlier = _earlier_step(inspection, source, settings)
    return [replace(finding, fixes=(*earlier, *finding.fixes)) for finding in findings]


def _earlier_step(inspection: Inspection, source: Source, settings: Settings) -> list[Fix]:
    if not source.option or not inspection.steps or inspection.steps[0].path != source.path:
        return []
    try:
        steps = inspect(source.path.parent).steps
    except UserError:
        return []
    whole = [
        step
        for step in steps
        if not step.flaw
        and step.path.parent == source.path.parent
        and step.number < inspection.steps[0].number
    ]
    framework = framework_of(settings.command)
    if not whole or framework.given(settings.command, source.option) is None:
        return []
    path = framework.syntax(settings.command).quote(str(whole[-1].path))
    detail = "That is the newest complete step before it. The steps since then are trained again."
    title = f"Resume from step {whole[-1].number:,}"
    return [Fix(title, detail, "changes-training", {source.option: path})]


def _refusals(inspection: Inspection, source: Source, settings: Settings) -> list[Finding]:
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


def _other_world_size(inspection: Inspection, settings: Settings) -> list[Finding]:
    framework, saved = framework_of(settings.command), inspection.world_size
    per_node = framework.count(settings.command, "gpu_count")
    gpus = per_node and per_node * (framework.count(settings.command, "node_count") or 1)
    is_in_names = any("_world_size_" in file.path.name for file in inspection.files)
    if not is_in_names or not gpus or not saved or gpus == saved:
        return []
    title = f"The checkpoint was saved on {count(saved, 'GPU')}, and this run has {gpus}"
    explanation = "Each rank reads the shard with its own number and the world size in its name."
    detail = f"Use {count(saved, 'GPU')}, or merge the shards and start a new run from that model."
    fixes = (Fix("Resume on as many GPUs as saved it", detail, "manual"),)
    return [Finding("resume-world-size", "checkpoint", "error", title, explanation, fixes=fixes)]
