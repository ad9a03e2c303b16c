"""Checks that a run takes only the GPUs that the user's shell allows, and that the user chose."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...triage.core.findings import Finding, Fix
from ..frameworks.launcher_gpus import GpuChoice
from ..host.gpus import Gpu, GpuSnapshot, listed_gpus
from ..options.config import Config
from ..options.rules import finding, manual_fix
from ..settings.variables import VISIBLE_GPUS
from .gpu_choice import given_choice, overriding_choice

GPU_NOT_ALLOWED = "gpu-not-allowed"  # which forcing does not overrule


def gpu_limit_findings(config: Config, found: GpuSnapshot) -> Iterator[Finding]:
    given, overriding = given_choice(config.settings), overriding_choice(config, found)
    shell = os.environ.get(VISIBLE_GPUS)
    allowed = _devices(found, shell)
    companions = (
        GpuChoice(f"the companion {item.name}", ",".join(map(str, item.gpus)))
        for item in config.settings.companions
        if item.gpus
    )
    for choice in filter(None, [overriding or given, *companions]):
        if barred := _outside(_devices(found, choice.devices), allowed):
            fixes = _moving(choice, found, allowed)
            if choice is given and config.settings.gpus is None:
                fixes = _moving(choice, found, allowed, variable=VISIBLE_GPUS)
            yield finding(
                config,
                GPU_NOT_ALLOWED,
                "resources",
                f"The shell does not allow GPU {listed_gpus(barred)}",
                f"{_takes(choice)}, and the shell has `{VISIBLE_GPUS}={shell}`. Both count the "
                "GPUs as nvidia-smi does.",
                fixes=fixes,
            )
            return
    if given and overriding:
        chosen = _devices(found, given.devices)
        if others := _outside(_devices(found, overriding.devices), chosen):
            yield finding(
                config,
                "gpus-overridden",
                "resources",
                f"The run would use GPU {listed_gpus(others)}, which was not chosen",
                f"{_takes(overriding)}, and overrides {given.chooser}, `{given.devices}`.",
                fixes=_moving(overriding, found, chosen),
            )


def _moving(
    choice: GpuChoice, found: GpuSnapshot, allowed: Sequence[Gpu], variable: str | None = None
) -> list[Fix]:
    """Returns fixes that give the run as many GPUs as now, among the allowed ones."""
    manual = manual_fix(
        "Choose other GPUs",
        f"Change or remove {choice.chooser}. The run may use {listed_gpus(allowed) or 'no GPU'}.",
    )
    wanted = len(_devices(found, choice.devices))
    # deepspeed takes only numbers, and CUDA only one slice.
    gpus = [gpu for gpu in allowed if not gpu.is_slice][:wanted]
    if len(gpus) < wanted or not (variable or choice.option):
        return [manual]
    devices = ",".join(gpu.device_id for gpu in gpus)
    fix = Fix(f"Use GPU {listed_gpus(gpus)}", "What is learned stays the same.", "safe")
    if variable:
        return [replace(fix, env={variable: devices}), manual]
    changes = {**dict.fromkeys(choice.rivals), str(choice.option): choice.template.format(devices)}
    return [replace(fix, changes=changes), manual]


def _takes(choice: GpuChoice) -> str:
    return f"The run takes `{choice.devices}` from {choice.chooser}"


def _devices(found: GpuSnapshot, cuda_visible_devices: str | None) -> list[Gpu]:
    return [state.gpu for state in found.visible(cuda_visible_devices)]


def _outside(devices: Sequence[Gpu], allowed: Sequence[Gpu]) -> list[Gpu]:
    return [gpu for gpu in devices if not any(map(gpu.is_within, allowed))]
