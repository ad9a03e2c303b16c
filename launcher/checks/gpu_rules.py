"""Checks the GPUs that a run wants, against those that it would get."""

import math
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import cast

from ...triage.core.findings import Finding
from ...triage.core.numbers import count
from ...triage.core.roles import Role
from ..host.gpu_blockers import why_busy
from ..host.gpus import GpuSnapshot, GpuState, listed_gpus
from ..host.preferences import preferences_or_defaults
from ..host.small_files import exists
from ..options.config import Config, Unknown
from ..options.rules import finding, manual_fix, set_option
from ..settings.companion_views import companion_gpus
from ..settings.variables import VISIBLE_GPUS, visible_at_start
from .gpu_choice import given_choice, overriding_choice
from .node_rules import is_on_ray, joins_a_cluster

_ASKS_FOR_GPU = re.compile(r"gpu|cuda(?::\d+)?")
_AMD_DEVICE = Path("/dev/kfd")


def gpus_wanted(config: Config) -> int | None:
    """Returns the number of GPUs on this machine, or None where the settings do not say."""
    try:
        if config.maybe(Role.ON_CPU) or config.maybe(Role.ACCELERATOR) == "cpu":
            return 0
        if isinstance(listed := config.maybe(Role.GPU_COUNT), list):  # Lightning takes `[0,1]`
            return len(cast(list[object], listed))
        if Role.LEARNERS in config.roles:
            return math.ceil(
                config.size_or(Role.LEARNERS, 1) * config.number(Role.GPUS_PER_LEARNER)
            )
        return config.size(Role.GPU_COUNT) * _nodes_here(config)
    except Unknown:
        return None


def _nodes_here(config: Config) -> int:
    """A Ray of the run's own has to place all of its nodes on this machine."""
    is_all_here = is_on_ray(config) and not joins_a_cluster(config)
    nodes = config.maybe(Role.NODE_COUNT) if is_all_here else None
    return nodes if type(nodes) is int and nodes > 0 else 1


def chosen_gpus(config: Config, snapshot: GpuSnapshot) -> list[GpuState]:
    choice = overriding_choice(config, snapshot)
    return snapshot.visible(choice.devices if choice else visible_at_start(config.settings))


def gpu_findings(config: Config, snapshot: GpuSnapshot) -> Iterator[Finding]:
    picked, wanted = config.settings.gpus, gpus_wanted(config)
    if is_on_ray(config) and joins_a_cluster(config):
        title, why = (
            "The cluster's GPUs could not be checked",
            "The run joins a Ray that is running.",
        )
        yield finding(config, "unchecked-gpus", "resources", title, why, severity="info")
        return
    if wanted and _nodes_here(config) > 1 and wanted > len(here := chosen_gpus(config, snapshot)):
        yield _few_nodes(config, wanted, len(here))
        return
    asks_for_gpu = _ASKS_FOR_GPU.fullmatch(str(config.maybe(Role.ACCELERATOR))) is not None
    if asks_for_gpu and not picked and not chosen_gpus(config, snapshot) and not has_other_gpus():
        yield _no_gpu(config, snapshot)
        return
    if config.maybe(Role.ACCELERATOR) == "auto" and not chosen_gpus(config, snapshot):
        wanted = None  # the devices are then processes on the CPU
    if snapshot.why_none:
        if picked or wanted or companion_gpus(config.settings):
            title = f"The {'chosen ' if picked else ''}GPUs could not be checked"
            yield finding(
                config, "unchecked-gpus", "resources", title, snapshot.why_none, severity="warning"
            )
        return
    present = [state.gpu.index for state in snapshot.gpus]
    companions = companion_gpus(config.settings)
    if absent := [index for index in (*(picked or ()), *companions) if index not in present]:
        explanation = f"This machine has {', '.join(map(str, present))}."
        yield finding(
            config, "missing-gpu", "resources", f"There is no GPU {absent[0]}", explanation
        )
        return
    gpus = chosen_gpus(config, snapshot)
    if wanted and wanted > len(gpus):
        option = Role.LEARNERS if Role.LEARNERS in config.roles else Role.GPU_COUNT
        effect = (
            None
            if Role.MINI_BATCH in config.roles and option == Role.GPU_COUNT
            else "The batch over all GPUs shrinks with them."
        )
        fixes = [set_option(config, option, len(gpus), effect)] if gpus else []
        title = f"The run wants {count(wanted, 'GPU')}, and sees {len(gpus)}"
        explanation = f"This machine has {len(present)}."
        # A script's processes may be meant for the CPU.
        is_certain = config.schema.source.uses_lightning and Role.ACCELERATOR in config.roles
        severity = "warning" if config.has("launcher") and not is_certain else "error"
        yield finding(
            config,
            "few-gpus",
            "resources",
            title,
            explanation,
            options=[option],
            fixes=fixes,
            severity=severity,
        )
    is_chosen = given_choice(config.settings) or overriding_choice(config, snapshot)
    used = gpus[: wanted or (len(gpus) if is_chosen else 0)]
    used += [state for state in snapshot.gpus if state.gpu.index in companions]
    if used:
        yield from _busy_gpus(config, snapshot, used)


def _busy_gpus(config: Config, snapshot: GpuSnapshot, used: list[GpuState]) -> Iterator[Finding]:
    small = preferences_or_defaults().small_process_mib
    in_order = sorted(used, key=lambda state: state.gpu.index)
    if not (busy := {state.gpu: why for state in in_order if (why := why_busy(state, small))}):
        return
    named = listed_gpus(busy)
    title = f"GPUs {named} are busy" if len(busy) > 1 else f"GPU {named} is busy"
    explanation = " ".join(f"GPU {gpu.device_id} {why}." for gpu, why in busy.items())
    allowed = snapshot.visible(os.environ.get(VISIBLE_GPUS))
    free = listed_gpus(state.gpu for state in allowed if not why_busy(state, small))
    fixes = [manual_fix("Choose others, or queue the run", f"Free now: {free or 'none'}.")]
    yield finding(
        config, "busy-gpus", "resources", title, explanation, fixes=fixes, severity="warning"
    )


def _few_nodes(config: Config, wanted: int, present: int) -> Finding:
    nodes = _nodes_here(config)
    fixes = [
        set_option(config, Role.NODE_COUNT, 1),
        manual_fix("Run it on a cluster", "Give its Ray address, or set `RAY_ADDRESS`."),
    ]
    # A set-up snippet may start a cluster, and NVIDIA's driver lists no other maker's GPUs.
    is_certain = not config.settings.pre_command.strip() and (present or not has_other_gpus())
    return finding(
        config,
        "few-nodes",
        "resources",
        f"The run wants {wanted:,} GPUs on {nodes:,} nodes, and sees {present}",
        f"That is {count(wanted // nodes, 'GPU')} per node. Without a Ray address, the run has "
        "only this machine.",
        options=[Role.NODE_COUNT, Role.GPU_COUNT],
        fixes=fixes,
        severity="error" if is_certain else "warning",
    )


def has_other_gpus() -> bool:
    """Returns whether torch may find a GPU of AMD or Apple, which NVIDIA's driver does not list."""
    return sys.platform == "darwin" or exists(_AMD_DEVICE)


def _no_gpu(config: Config, snapshot: GpuSnapshot) -> Finding:
    name = config.name(Role.ACCELERATOR)
    fix = set_option(config, Role.ACCELERATOR, "cpu")
    fix = replace(fix, title="Train on the CPU", detail="It is much slower than a GPU.")
    if isinstance(config.maybe(Role.GPU_COUNT), list) or config.maybe(Role.GPU_COUNT) == -1:
        fix = replace(fix, changes={**fix.changes, config.name(Role.GPU_COUNT): "1"})
    # Many plain scripts fall back to the CPU by themselves. Lightning never does.
    is_certain = config.schema.source.uses_lightning and not config.settings.pre_command.strip()
    return finding(
        config,
        "no-gpu",
        "resources",
        f"{name} asks for a GPU, and the run would see none",
        snapshot.why_none or "`CUDA_VISIBLE_DEVICES` hides this machine's GPUs.",
        options=[Role.ACCELERATOR],
        fixes=[fix],
        severity="error" if is_certain else "warning",
    )
