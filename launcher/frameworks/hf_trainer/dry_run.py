"""Tells the dry run's driver for Trainer programs what it cannot see from within one process."""

from contextlib import suppress
from typing import Any

from ....triage.core.roles import Role
from ...options.config import Config, Unknown
from ..dry_run_plan import DryRunPlan, plan_for
from .processes import processes_here

_DRIVER = "trainer"


def script_plan(config: Config) -> DryRunPlan | None:
    """Returns the plan for a script that python or another launcher starts."""
    is_distributed = config.maybe("launcher", "python") != "python"
    facts = _facts(config) | {"is_distributed": is_distributed}
    return plan_for(config.settings.command, _DRIVER, facts)


def command_plan(config: Config, entry: str, subcommand_at: int) -> DryRunPlan:
    """Returns the plan for a package's own command, whose function is `entry`."""
    program = f"trainmedic_dry_run.drivers.{_DRIVER}"
    arguments = config.settings.command[subcommand_at:]
    return DryRunPlan(_DRIVER, program, arguments, _facts(config) | {"entry": entry})


def _facts(config: Config) -> dict[str, Any]:
    facts: dict[str, Any] = {}
    with suppress(Unknown):
        facts["processes"] = processes_here(config)
    with suppress(Unknown):
        facts |= {
            "limit": config.size(Role.MAX_LENGTH),
            "limit_option": config.name(Role.MAX_LENGTH),
        }
    return facts
