"""Adapts a script that a launcher starts. Its flags are read from its source."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from ..options.config import Config
from ..options.hydra_source import HydraEntry, composed_schema, hydra_entry
from ..options.schema import Schema
from ..settings import Settings
from ..settings.syntax import Overrides, Syntax, usual_syntax
from .base import Command
from .generic import GenericFramework
from .launched import LaunchedFramework

if TYPE_CHECKING:
    from ...triage.core.findings import Finding


class Script(LaunchedFramework, GenericFramework):
    id = "script"
    title = "Script"
    position = 90
    start = ("python3", "train.py")

    def syntax(self, command: Command) -> Syntax:
        return usual_syntax(command[self.options_start(command) :])

    def syntax_of(self, settings: Settings) -> Syntax:
        return Overrides() if self._hydra_entry(settings) else self.syntax(settings.command)

    def _hydra_entry(self, settings: Settings) -> HydraEntry | None:
        source = self.source(settings)
        return source and hydra_entry(source)

    def run_name(self, config: Config) -> str:
        return self.program_name(config.settings.command)

    def discover(self, settings: Settings) -> Schema:
        from ..options.argparse_source import script_schema

        if entry := self._hydra_entry(settings):
            words = settings.command[self.options_start(settings.command) :]
            return composed_schema(self.assumed_schema(settings.command), entry, words)
        return script_schema(self.fields, self.source(settings) or Path())

    def schema_key(self, command: Command) -> Hashable:
        """An override without a dot may pick a Hydra config group, which changes the options."""
        return tuple(word for word in command if "." not in word.partition("=")[0])

    def read(self, config: Config) -> None:
        if script := config.schema.hydra_script:
            config.has_interpolation = True
            config.file_values |= config.schema.defaults
            config.unread += filter(None, [script.error])
        super().read(config)

    def findings(self, config: Config) -> Iterable[Finding]:
        from ..options.argparse_source import flag_findings

        return flag_findings(config, self.syntax(config.settings.command))


FRAMEWORK = Script()
