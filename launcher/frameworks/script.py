"""Adapts a script that a launcher starts. Its flags are read from its source."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from ..options.argparse_flags import ParserFlags
from ..options.config import Config
from ..options.schema import Schema
from ..settings import Settings
from ..settings.syntax import Flags, Syntax, usual_syntax
from .base import Command
from .generic import GenericFramework
from .launched import LaunchedFramework
from .own_program import OwnProgram

if TYPE_CHECKING:
    from ...triage.core.findings import Finding


class Script(LaunchedFramework, GenericFramework):
    """Is the base of the adapters for scripts that use argparse."""

    id = "script"
    title = "Script"
    position = 90
    start = ("python3", "train.py")

    def syntax(self, command: Command) -> Syntax:
        return usual_syntax(command[self.options_start(command) :])

    def run_name(self, config: Config) -> str:
        return self.program_name(config.settings.command)

    def discover(self, settings: Settings) -> Schema:
        from ..options.argparse_source import script_schema

        return script_schema(self.fields, self.source(settings) or Path(), settings.folder)

    def findings(self, config: Config) -> Iterable[Finding]:
        from ..options.argparse_source import flag_findings

        return flag_findings(config, config.syntax)


class PlainScript(OwnProgram, Script):
    """Adapts a script of no known framework."""

    def syntax_of(self, settings: Settings) -> Syntax:
        usual, source = self.syntax(settings.command), self.discover(settings).source
        has_only_flags = source.is_certain and not source.has_other_arguments
        return ParserFlags(source) if has_only_flags or isinstance(usual, Flags) else usual

    def findings(self, config: Config) -> Iterable[Finding]:
        from ..options.argparse_source import flag_findings
        from ..options.usual_roles import synonyms

        yield from super().findings(config)
        yield from flag_findings(config, config.syntax, synonyms(config))


FRAMEWORK = PlainScript()
