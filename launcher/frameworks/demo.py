"""Adapts the built-in trainer."""

import re
import secrets
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ...resources import FOLDER
from ...triage.core.findings import Finding
from ..host.storage import home
from ..options.config import Config, Unknown
from ..settings import Settings
from ..settings.syntax import Flags, Syntax
from .base import Command, Framework
from .dry_run_plan import DryRunPlan, plan_for

_SCRIPT = FOLDER / "demo" / "train.py"
_GENERATED_FOLDER = re.compile(r"demo/\d{8}-\d{6}-\w{4}[\w-]*")


class Demo(Framework):
    id = "demo"
    title = "Built-in trainer"
    position = 0

    def options_start(self, command: Command) -> int | None:
        is_demo = len(command) > 1 and Path(command[1]).parts[-3:] == _SCRIPT.parts[-3:]
        return 2 if is_demo else None

    def syntax(self, command: Command) -> Syntax:
        return Flags()

    def new_settings(self, preset: str | None = None) -> Settings:
        options = self.presets[preset or "healthy"].options
        command = self.with_options((sys.executable, str(_SCRIPT)), options)
        return Settings(self._with_new_folder(command), str(home()), sys.executable)

    def _with_new_folder(self, command: Command) -> Command:
        folder = f"demo/{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
        return self.with_options(command, {"output-dir": folder})

    def for_next_launch(self, command: Command) -> Command:
        is_generated = _GENERATED_FOLDER.fullmatch(self.argument(command, "output-dir") or "")
        return self._with_new_folder(command) if is_generated else command

    def run_name(self, config: Config) -> str:
        for preset in self.presets.values():
            given = {name: config.written(name) for name in preset.options}
            if preset.options and given == preset.options:
                return f"demo-{preset.id}"
        return "demo"

    def dry_run_plan(self, config: Config) -> DryRunPlan | None:
        return plan_for(config.settings.command, "script")

    def findings(self, config: Config) -> Iterable[Finding]:
        from ..options.divisibility import tensor_parallel_divides
        from ..options.option_findings import value_findings

        yield from value_findings(config, is_enforced=True)
        with suppress(Unknown):
            yield from tensor_parallel_divides(config, config.size("workers"), "worker")


FRAMEWORK = Demo()
