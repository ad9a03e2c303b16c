"""Adapts RLlib, which has no command of its own, through the driver in resources/drivers."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from ....resources import FOLDER
from ....triage.core.roles import Role
from ...options.config import Config
from ...options.schema import Schema
from ...settings import Settings
from ...settings.syntax import Flags, Syntax
from ..base import Command, Framework
from ..dry_run_plan import DryRunPlan, plan_for

if TYPE_CHECKING:
    from ....triage.core.findings import Finding

_DRIVER = FOLDER / "drivers" / "train_rllib.py"


class RLlib(Framework):
    id = "rllib"
    title = "RLlib"
    position = 50
    start = ("python3", str(_DRIVER))

    def options_start(self, command: Command) -> int | None:
        is_driver = len(command) > 1 and Path(command[1]).parts[-2:] == _DRIVER.parts[-2:]
        return 2 if is_driver else None

    def syntax(self, command: Command) -> Syntax:
        return Flags()

    def run_name(self, config: Config) -> str:
        if config.is_set(Role.EXPERIMENT_NAME):
            return super().run_name(config)
        return "-".join(str(config.maybe(name)) for name in ("algorithm", "env"))

    def schema_key(self, command: Command) -> Hashable:
        return self.argument(command, "algorithm")

    def discover(self, settings: Settings) -> Schema:
        from .options import discover

        return discover(self, settings)

    def dry_run_plan(self, config: Config) -> DryRunPlan | None:
        return plan_for(config.settings.command, "rllib")

    def findings(self, config: Config) -> Iterable[Finding]:
        from .rules import findings

        return findings(config, self.spec.renamed)


FRAMEWORK = RLlib()
