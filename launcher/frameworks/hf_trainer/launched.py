"""Provides the base of the Trainer programs that python or another launcher can start."""

from __future__ import annotations

from collections.abc import Collection, Hashable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from ....triage.core.roles import Role
from ...options.config import Config
from ...options.config_files import UnreadableConfig
from ...options.fields import Field
from ...options.schema import Schema
from ...options.spec import framework_spec
from ...settings import Settings
from ...settings.syntax import Flags, Syntax
from ..base import Command
from ..dry_run_plan import DryRunPlan
from ..launched import LaunchedFramework
from .framework import TrainerFramework
from .schema import program_of
from .script_text import script_text
from .syntax import TrainerFlags
from .traits import TRANSFORMERS, FileStyle, Treatment

_FILE_ENDINGS = (".json", ".yaml", ".yml")
_CONFIG = "config"
_SCRIPT_FIELDS = ("script", "launcher", "processes", "rendezvous_port")


class LaunchedTrainer(LaunchedFramework, TrainerFramework):
    """Reads `script.py FLAGS`, `script.py FILE` and TrlParser's `script.py --config FILE FLAGS`."""

    variables_key: ClassVar[str | None] = "env"
    command_fields: ClassVar[tuple[str, ...]] = ()  # that only the package's own command has

    @cached_property
    def fields(self) -> tuple[Field, ...]:
        """Adds the fields of TrainingArguments, and keeps each group together."""
        own = super().fields
        names = {item.name for item in own}
        shared = (item for item in framework_spec(TRANSFORMERS).fields if item.name not in names)
        fields = [*own, *shared]
        groups = list(dict.fromkeys(item.group for item in fields))
        return tuple(sorted(fields, key=lambda item: groups.index(item.group)))

    def syntax_of(self, settings: Settings) -> Syntax:
        syntax, lists = self.syntax(settings.command), script_text(self.source(settings)).lists
        if lists and isinstance(syntax, Flags):
            return TrainerFlags({*lists, *self.spec.lists, *framework_spec(TRANSFORMERS).lists})
        return syntax

    def schema_key(self, command: Command) -> Hashable:
        return self.head(command).get("script")

    def discover(self, settings: Settings) -> Schema:
        from .discovery import source_schema

        return source_schema(self, settings, self.source(settings) or Path())

    def uses_own_command(self, command: Command) -> bool:
        """Returns whether one of the package's own commands starts the run, and no launcher."""
        return False

    def is_named_by(self, command: Command) -> bool:
        return self.uses_own_command(command)

    def assumed_schema(self, command: Command) -> Schema:
        return self._schemas[self.uses_own_command(command)]

    @cached_property
    def _schemas(self) -> dict[bool, Schema]:
        """Returns the assumed schemas, by whether they are for the package's own command."""
        texts = framework_spec(TRANSFORMERS).defaults
        shared = {name: self.typed(name, text) for name, text in texts.items()}
        fields, defaults = self._assumed.fields, {**shared, **self._assumed.defaults}

        def without(names: Collection[str]) -> Schema:
            return Schema(
                {name: item for name, item in fields.items() if name not in names},
                {name: item for name, item in defaults.items() if name not in names},
            )

        return {True: without(_SCRIPT_FIELDS), False: without(self.command_fields)}

    def plays_role(self, config: Config, name: str, role: Role) -> bool:
        is_own = self.uses_own_command(config.settings.command)
        is_absent = name in (_SCRIPT_FIELDS if is_own else self.command_fields)
        return not is_absent and super().plays_role(config, name, role)

    def has_known_defaults(self, command: Command) -> bool:
        return not self.config_file_names(command)

    def config_file_names(self, command: Command) -> list[str]:
        named = self.argument(command, _CONFIG) or ""
        return [named] if named.endswith(_FILE_ENDINGS) else self.first_file(command)

    def first_file(self, command: Command) -> list[str]:
        """Returns the config file that stands first among the arguments, if one does."""
        words = command[self.options_start(command) :][:1]
        return [word for word in words if word.endswith(_FILE_ENDINGS) and word[:1] != "-"]

    def reads_only_its_file(self, command: Command) -> bool:
        return bool(self.first_file(command))

    def without_file(self, config: Config, name: str, error: UnreadableConfig) -> None:
        from .file_usage import near_file_fixes

        earlier = len(config.problems)
        super().without_file(config, name, error)
        if self.argument(config.settings.command, _CONFIG) == name:
            fixes = near_file_fixes(config, name)
            config.problems[earlier:] = [
                replace(item, fixes=fixes) for item in config.problems[earlier:]
            ]

    def style_of_file(self, config: Config) -> FileStyle:
        return "values" if self.first_file(config.settings.command) else "defaults"

    def is_own_flag(self, config: Config, name: str) -> bool:
        return name == _CONFIG and program_of(config).takes_config_flag

    def treatment_of_unknown(self, config: Config, *, is_in_file: bool) -> Treatment:
        program = program_of(config)
        if is_in_file and config.is_given(_CONFIG):  # the script's own code reads that file
            return "allowed"
        is_ignored = program.ignores_unknown_keys if is_in_file else program.ignores_unknown_flags
        return "ignored" if is_ignored else "refused"

    def read(self, config: Config) -> None:
        from .file_usage import file_usage_findings

        super().read(config)
        config.problems += file_usage_findings(
            self, config, self.first_file(config.settings.command)
        )

    def processes(self, config: Config) -> int:
        from .processes import launched_processes

        return launched_processes(config)

    def dry_run_plan(self, config: Config) -> DryRunPlan | None:
        from .dry_run import script_plan

        return script_plan(config)

    def has_eval_data(self, config: Config) -> bool | None:
        is_passed = program_of(config).passes_eval_data
        may_be_empty = Role.VAL_FILES in config.roles and not config.maybe(Role.VAL_FILES)
        return None if is_passed and may_be_empty else is_passed

    def run_name(self, config: Config) -> str:
        name, model = self.program_name(config.settings.command), config.maybe(Role.MODEL)
        if chosen := config.maybe(Role.EXPERIMENT_NAME):
            return str(chosen)
        return f"{name}-{Path(str(model)).name}" if model else name
