"""Warns before a launch of versions and GPUs that are known to fail together."""

import platform
from collections.abc import Iterator, Mapping
from dataclasses import replace

from ...triage.core.combinations import Setup, combinations, conditions_of
from ...triage.core.findings import Finding
from ..host.gpus import recent_snapshot
from ..options.config import Config
from ..options.rules import finding
from ..settings import Settings
from ..settings.variables import visible_at_start
from .gpu_rules import gpus_wanted
from .version_fixes import fix_for


def combination_findings(config: Config, versions: Mapping[str, str]) -> Iterator[Finding]:
    for item in combinations():
        if item.warn_from_gpus is None:
            continue
        setup = Setup(versions)
        if len(setup.versions_for(item)) < len(item.versions):
            continue
        if any(condition.holds is False for condition in conditions_of(item, setup)):
            continue  # so that most checks never ask the driver
        setup = setup_here(config.settings, versions)
        used = min(len(setup.gpus), gpus_wanted(config) or len(setup.gpus))
        is_met = all(condition.holds for condition in conditions_of(item, setup))
        if is_met and used >= item.warn_from_gpus:
            warning = finding(
                config,
                "known-bad-combination",
                "dependency",
                item.title,
                f"{item.explanation} Source: {item.sources[0]}",
                fixes=[fix_for(way, config.settings) for way in item.fixes],
                severity="warning",
            )
            yield replace(warning, versions=setup.versions_for(item))


def setup_here(settings: Settings, versions: Mapping[str, str]) -> Setup:
    """Adds this machine's system, and the GPUs that the settings can use."""
    states = recent_snapshot().visible(visible_at_start(settings))
    names = tuple(state.gpu.name for state in states if state.gpu.name)
    return Setup(versions, names, is_wsl="microsoft" in platform.release().lower())
