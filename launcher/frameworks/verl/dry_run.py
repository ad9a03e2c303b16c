"""Plans the dry run of verl's or EasyR1's entry point."""

from pathlib import Path

from ....triage.core.errors import UserError
from ...settings import Settings
from ..agent_lightning import NO_DRY_RUN
from ..dry_run_plan import DryRunPlan, plan_for

_INSTEAD = "Dry-run its Python command alone, with an interpreter that has the same packages."


def verl_plan(settings: Settings) -> DryRunPlan:
    plan = plan_for(settings.command, "verl")
    if plan is None:
        wrapper = Path(settings.command[0]).name
        raise UserError(f"A dry run cannot look inside `{wrapper}`. {_INSTEAD}")
    if plan.program.startswith("agentlightning."):
        raise UserError(NO_DRY_RUN)
    return plan
