"""What would fail, said before the launch."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from ...triage.findings import Finding, Fix
from ..checkpoints.sources import is_output_shared, output_folder, resume_source, say_how_it_starts
from ..frameworks import framework_of
from ..options.config import Config
from ..runs.store import RunStore
from ..scripts.as_it_is import killer_findings
from ..settings import Settings
from . import machine_rules
from .judge import Judge
from .logout_rules import container_findings, logout_findings
from .memory import Estimate
from .mending import before_a_launch
from .rules import fault
from .software import CANNOT_START, software_findings

_ORDER = ("error", "warning", "info")


@dataclass(frozen=True)
class Examination:
    findings: tuple[Finding, ...]  # errors first
    config: Config
    judge: Judge
    memory: Estimate | None


def check(settings: Settings, *, machine: bool = True) -> tuple[Finding, ...]:
    return examine(settings, machine=machine).findings


def examine(settings: Settings, *, machine: bool = True, is_queued: bool = False) -> Examination:
    """The first time, this asks the interpreter, which can take many seconds."""
    machine = machine and not settings.ray_address
    judge = Judge("options" if not machine else "files" if is_queued else "machine")
    config = judge.config(settings)
    software = list(
        software_findings(framework_of(settings.command), config, with_versions=machine)
    )
    software = [] if settings.ray_address else software
    findings = judge(settings)
    if (
        any(item.id in {CANNOT_START, "missing-module"} for item in software)
        and not config.schema.is_complete
    ):
        findings = [item for item in findings if item.id != "unchecked-options"]
    findings += killer_findings(settings)
    if settings.taken_outputs is not None:
        from .copy_rules import copy_findings  # slow to load

        findings += copy_findings(config)
    memory = judge.estimate(config)
    if machine:
        findings += _outputs(config, memory)
        findings += machine_rules.RULES.findings(config)
        findings += [*logout_findings(config), *container_findings(config)]
    else:  # the settings may be meant for another machine
        software = [replace(item, severity="warning") for item in software]
    completed = before_a_launch([*software, *findings], settings, judge)
    if settings.script and any(item.fixes for item in completed):
        from ..scripts.patching import patcher_for  # slow to load

        completed = (
            patcher.with_patches(completed) if (patcher := patcher_for(settings)) else completed
        )
    ordered = sorted(completed, key=lambda item: _ORDER.index(item.severity))
    return Examination(tuple(ordered), config, judge, memory)


def _outputs(config: Config, memory: Estimate | None) -> Iterator[Finding]:
    source = resume_source(config)
    yield say_how_it_starts(config, source)
    if source:
        from ..checkpoints.resuming import check_resuming  # slow to load

        yield from check_resuming(config, source)
    if output := output_folder(config):
        yield from machine_rules.disk_findings(config, output, memory)
        if not is_output_shared(config):
            yield from _used_by_a_live_run(config, output)


def _used_by_a_live_run(config: Config, output: Path) -> Iterator[Finding]:
    if other := next((run for run in RunStore().live() if run.output == str(output)), None):
        from ..runs.launch import cloned  # slow to load

        command, framework = config.settings.command, framework_of(config.settings.command)
        own = cloned(config.settings).command
        names = (item.name for item in framework.fields)
        changes = {
            name: framework.given(own, name)
            for name in names
            if framework.given(own, name) != framework.given(command, name)
        }
        fixes = (
            [Fix("Give this run its own folder", "It then starts afresh.", "safe", changes)]
            if changes
            else []
        )
        title = f"{other.name} is {other.status} with the same output folder"
        explanation = (
            f"Both would write to `{output}`, and resume from and prune each other's checkpoints."
        )
        yield fault(
            config,
            "output-in-use",
            "checkpoint",
            title,
            explanation,
            ("experiment_name", "output_folder"),
            fixes,
            "warning",
        )
