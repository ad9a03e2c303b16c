"""Provides the base of the adapters for programs whose options the user named."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from ...triage.core.findings import Fix
from ...triage.core.roles import Role
from ..options.config import Config
from ..options.option_findings import option_finding
from ..options.spec import framework_spec
from ..options.usual_roles import EXACT_ROLES, usual_roles
from ..settings import Settings
from ..settings.launchers import FLAG_PREFIX
from ..settings.syntax import Flags
from .dry_run_plan import DryRunPlan, plan_for
from .launched import LaunchedFramework

if TYPE_CHECKING:
    from ...triage.core.findings import Finding

_NO_LOCAL_RANK = f"{FLAG_PREFIX}no_local_rank"


class OwnProgram(LaunchedFramework):
    """Each such program is a variant of its own, whose name lists its `role=option` pairs."""

    def new_settings(self, preset: str | None = None) -> Settings:
        """Names the adapter, since only a script's source tells these apart."""
        settings = super().new_settings(preset)
        return settings if self.id == "script" else replace(settings, framework=self.id)

    def variant(self, config: Config) -> str | None:
        return "\n".join(f"{role}={name}" for role, name in usual_roles(config).items()) or None

    def role_candidates(self, variant: str | None) -> dict[Role, tuple[str, ...]]:
        usual = framework_spec("script").role_candidates(None)
        roles = {role: names for role, names in usual.items() if role in EXACT_ROLES}
        for pair in variant.split("\n") if variant else ():
            role, _, name = pair.partition("=")
            roles[Role(role)] = (name,)
        return roles

    def plays_role(self, config: Config, name: str, role: Role) -> bool:
        is_found = role not in EXACT_ROLES or (role == Role.GPU_COUNT and name != "processes")
        return is_found or super().plays_role(config, name, role)

    def run_name(self, config: Config) -> str:
        return self.program_name(config.settings.command)

    def dry_run_plan(self, config: Config) -> DryRunPlan | None:
        facts = {"is_distributed": config.maybe("launcher", "python") != "python"}
        return plan_for(config.settings.command, "script", facts)

    def findings(self, config: Config) -> Iterable[Finding]:
        """Yields a finding if deepspeed would add a flag that the program refuses."""
        schema = config.schema
        if config.maybe("launcher") != "deepspeed" or config.is_given(_NO_LOCAL_RANK):
            return
        if schema.source.is_certain and "--local_rank" not in schema.source.spellings:
            detail = "Each process still has the variable `LOCAL_RANK`."
            fixes = [Fix("Add --no_local_rank", detail, "safe", {_NO_LOCAL_RANK: Flags.BARE})]
            title = "The program has no --local_rank, which deepspeed passes"
            explanation = "Its parser refuses that flag."
            yield option_finding("local-rank-flag", title, explanation, "local_rank", fixes)
