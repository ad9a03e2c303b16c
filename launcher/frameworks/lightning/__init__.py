"""Adapts scripts that train with Lightning, with options from argparse or LightningCLI."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ...options.config import Config
from ...options.config_files import ConfigFile, UnreadableConfig
from ...options.list_items import ITEM_NAME
from ...options.program_source import read_module
from ...options.schema import Schema
from ...settings import Settings
from ...settings.syntax import Syntax
from ..base import Changes, Command
from ..own_program import OwnProgram
from ..script import Script
from .detection import lightning_package
from .syntax import LightningFlags

if TYPE_CHECKING:
    from ....triage.core.findings import Finding


class Lightning(OwnProgram, Script):
    """Its rules and its discovery load on first use, since diagnosing a paste never needs them."""

    id = "lightning"
    title = "Lightning"
    position = 70

    def claims(self, settings: Settings) -> bool:
        return self.package(settings) is not None

    def package(self, settings: Settings) -> str | None:
        """Returns the name under which the script imports Lightning."""
        source = self.source(settings)
        return source and lightning_package(read_module(source), settings.folder)

    def syntax(self, command: Command) -> Syntax:
        return LightningFlags()

    def syntax_of(self, settings: Settings) -> Syntax:
        """Reads only the script's own flags, since LightningCLI's need the interpreter."""
        return LightningFlags(super().discover(settings).source)

    def has_known_defaults(self, command: Command) -> bool:
        return False

    def discover(self, settings: Settings) -> Schema:
        from .discovery import discover

        script = self.source(settings) or Path()
        return discover(self.fields, settings, script, self.package(settings) or "lightning")

    def edited(self, settings: Settings, changes: Changes) -> Settings:
        if any(map(ITEM_NAME.fullmatch, changes)):
            from ..resolver import resolve  # which imports the adapters
            from .cli_config import as_entire_lists

            changes = as_entire_lists(resolve(settings), changes)
        return super().edited(settings, changes)

    def read(self, config: Config) -> None:
        from .cli_config import read_lists

        super().read(config)
        if config.schema.source.has_cli:
            read_lists(config)

    def read_file(self, config: Config, file: ConfigFile) -> None:
        from .cli_config import read_cli_file

        super().read_file(config, file)
        if config.schema.source.has_cli:
            read_cli_file(config, file)

    def without_file(self, config: Config, name: str, error: UnreadableConfig) -> None:
        from .cli_config import unreadable_file

        super().without_file(config, name, error)
        if config.schema.source.has_cli:
            config.problems.append(unreadable_file(config, name, error))

    def findings(self, config: Config) -> Iterable[Finding]:
        from ...options.argparse_source import flag_findings
        from ...options.usual_roles import synonyms
        from .cli_rules import cli_findings
        from .trainer_rules import trainer_findings

        yield from super().findings(config)
        if config.schema.source.has_cli:
            yield from cli_findings(config)
        else:
            yield from flag_findings(config, config.syntax, synonyms(config))
        yield from trainer_findings(config)

    def modules(self, config: Config) -> Sequence[str]:
        return [self.package(config.settings) or "lightning", *super().modules(config)]


FRAMEWORK = Lightning()
