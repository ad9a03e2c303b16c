"""RLlib, which has no command of its own, through the driver in resources/drivers."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from ....resources import FOLDER
from ...adapter import Command, Framework
from ...options.config import Config
from ...options.schema import Schema
from ...settings import Settings
from ...syntax import Flags, Syntax

if TYPE_CHECKING:
    from ....triage.findings import Finding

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

    def run_name(self, command: Command) -> str:
        names = (self.effective(command, name) for name in ("algorithm", "env"))
        return self.given(command, "name") or "-".join(filter(None, names))

    def schema_key(self, command: Command) -> Hashable:
        return self.given(command, "algorithm")

    def discover(self, settings: Settings) -> Schema:
        from .checking import discover

        return discover(self, settings)

    def findings(self, config: Config) -> Iterable[Finding]:
        from .checking import findings

        return findings(config, self.data["renamed"])


FRAMEWORK = RLlib()
