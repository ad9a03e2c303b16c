"""Checks the GPUs that a run wants, against those that it would get."""

import math
from collections.abc import Iterator

from ...triage.core.findings import Finding
from ...triage.core.numbers import count, size
from ...triage.core.roles import Role
from ..host.gpus import GpuSnapshot, GpuState, visible_gpus
from ..options.config import Config, Unknown
from ..options.rules import finding, manual_fix, set_option


def gpus_wanted(config: Config) -> int | None:
    """Returns the number of GPUs on this machine, or None where the settings do not say."""
    try:
        if config.maybe(Role.ON_CPU):
            return 0
        if Role.LEARNERS in config.roles:
            return math.ceil(
                config.size_or(Role.LEARNERS, 1) * config.number(Role.GPUS_PER_LEARNER)
            )
        return config.size(Role.GPU_COUNT)
    except Unknown:
        return None


def chosen_gpus(config: Config, snapshot: GpuSnapshot) -> list[GpuState]:
    gpus = config.settings.gpus
    named = config.variable("CUDA_VISIBLE_DEVICES") if gpus is None else ",".join(map(str, gpus))
    visible = visible_gpus([state.gpu for state in snapshot.gpus], named)
    return [state for gpu in visible for state in snapshot.gpus if state.gpu == gpu]


def gpu_findings(config: Config, snapshot: GpuSnapshot) -> Iterator[Finding]:
    picked, wanted = config.settings.gpus, gpus_wanted(config)
    if snapshot.why_none:
        if picked or wanted:
            title = f"The {'chosen ' if picked else ''}GPUs could not be checked"
            yield finding(
                config, "unchecked-gpus", "resources", title, snapshot.why_none, severity="warning"
            )
        return
    present = [state.gpu.index for state in snapshot.gpus]
    if absent := [index for index in picked or () if index not in present]:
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
        severity = "warning" if config.has("launcher") else "error"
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
    if busy := [state for state in gpus[: wanted or (len(gpus) if picked else 0)] if state.is_busy]:
        named = ", ".join(map(str, sorted(state.gpu.index for state in busy)))
        title = f"GPUs {named} are busy" if busy[1:] else f"GPU {named} is busy"
        explanation = " ".join(
            f"GPU {state.gpu.index} has {size(state.reading.memory_bytes or 0)} in use, and "
            f"{count(len(state.processes), 'process', 'processes')}."
            for state in busy
        )
        free = ", ".join(str(state.gpu.index) for state in snapshot.gpus if not state.is_busy)
        fixes = [manual_fix("Choose others, or queue the run", f"Free now: {free or 'none'}.")]
        yield finding(
            config, "busy-gpus", "resources", title, explanation, fixes=fixes, severity="warning"
        )
