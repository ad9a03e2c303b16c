"""Defines what an adapter tells a dry run."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ..settings.launchers import started


class DryRunPlan(NamedTuple):
    driver: str  # a module in resources/dry_run/trainmedic_dry_run/drivers
    program: str  # a script's path, or a module's name
    arguments: tuple[str, ...]
    facts: Mapping[str, Any]  # for the driver, which gets them as JSON


def plan_for(
    command: tuple[str, ...], driver: str, facts: Mapping[str, Any] | None = None
) -> DryRunPlan | None:
    """Returns a plan to run the command's Python program without its launcher, if it has one."""
    found = started(command)
    return found and DryRunPlan(driver, found.program, command[found.options_start :], facts or {})
