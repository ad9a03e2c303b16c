"""What every framework adapter provides. Its fields and presets are in resources/frameworks."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import rtoml

from ..resources import FOLDER
from ..triage.setup import Option, Setup
from .fields import Field, Preset
from .options.config import Config
from .options.config_files import ConfigFile, UnreadableConfig, leaves, read_config_file
from .options.option_faults import option_fault
from .options.schema import Schema
from .options.values import guessed
from .settings import Settings
from .syntax import Syntax

if TYPE_CHECKING:
    from ..triage.findings import Finding
    from ..triage.log import Log

Command = tuple[str, ...]
Changes = Mapping[str, str | None]
_USUAL_NAMES = ("output_dir", "resume_from_checkpoint", "resume_from", "logging_dir", "max_steps")


class Recovered(NamedTuple):
    """What a log shows of the command that wrote it."""

    command: Command | None


class Framework(ABC):
    id: ClassVar[str]
    title: ClassVar[str]
    position: ClassVar[int]  # among the forms; the first that claims a command gets it
    start: ClassVar[Command] = ()  # of a fresh form's command
    arguments_override_files: ClassVar[bool] = True  # known, and not merely likely

    @cached_property
    def data(self) -> dict[str, Any]:
        return rtoml.load(FOLDER / "frameworks" / f"{self.id}.toml")

    @cached_property
    def fields(self) -> tuple[Field, ...]:
        return tuple(Field(**table) for table in self.data.get("field", []))

    @cached_property
    def roles(self) -> dict[str, Field]:
        return {item.role: item for item in self.fields if item.role}

    @cached_property
    def presets(self) -> dict[str, Preset]:
        presets: dict[str, Preset] = {}
        for preset in (Preset(**table) for table in self.data.get("preset", [])):
            inherited: Mapping[str, str] = presets[preset.like].options if preset.like else {}
            presets[preset.id] = replace(preset, options={**inherited, **preset.options})
        return presets

    @abstractmethod
    def options_start(self, command: Command) -> int | None:
        """Where the options begin, or None if the command cannot be this framework's."""

    @abstractmethod
    def syntax(self, command: Command) -> Syntax: ...

    def claims(self, command: Command) -> bool:
        return self.options_start(command) is not None

    def new_settings(self, preset: str | None = None) -> Settings:
        """What a fresh form holds."""
        chosen = self.presets[preset or next(iter(self.presets))]
        command = self.with_options(self.start, chosen.options)
        return Settings(command, working_folder(), "python3", chosen.env, setup=chosen.setup)

    def recover(self, log: Log) -> Recovered | None:
        """None unless this framework wrote the log."""
        return None

    def for_next_launch(self, command: Command) -> Command:
        """What a form should hold once this command has been launched from it."""
        return command

    def run_name(self, command: Command) -> str:
        return self.value(command, "experiment_name") or self.id

    # What the command itself says, with the defaults of the data file.

    def head(self, command: Command) -> Mapping[str, str]:
        """The values of the `head` fields."""
        return {}

    def with_head(self, command: Command, changes: Changes) -> Command:
        return command

    def has_known_defaults(self, command: Command) -> bool:
        return True

    def given(self, command: Command, name: str) -> str | None:
        if name in self._head_names:
            return self.head(command).get(name)
        return self.syntax(command).read(command[self.options_start(command) :], name)

    def effective(self, command: Command, name: str) -> str | None:
        """The option's value: as given, or else its default."""
        given = self.given(command, name)
        if given is not None or not self.has_known_defaults(command):
            return given
        key = self.syntax(command).key
        return next((item.default for item in self.fields if key(item.name) == key(name)), None)

    def value(self, command: Command, role: str) -> str | None:
        value = self.effective(command, self.roles[role].name) if role in self.roles else None
        return value and self.syntax(command).unquote(value)

    def with_options(
        self, command: Command, changes: Changes, syntax: Syntax | None = None
    ) -> Command:
        syntax, start = syntax or self.syntax(command), self.options_start(command) or 0
        options = {name: text for name, text in changes.items() if name not in self._head_names}
        command = (*command[:start], *syntax.write(command[start:], options))
        head = {name: text for name, text in changes.items() if name in self._head_names}
        return self.with_head(command, head) if head else command

    def syntax_of(self, settings: Settings) -> Syntax:
        """Returns the syntax, for which it may look at the program's files."""
        return self.syntax(settings.command)

    def edited(self, settings: Settings, changes: Changes) -> Settings:
        """Returns the settings with these options changed, be they arguments or variables."""
        variables = {item.name for item in self.fields if item.place == "variable"}
        options = {name: text for name, text in changes.items() if name not in variables}
        env = {**settings.env, **{name: changes[name] for name in changes if name in variables}}
        return replace(
            settings,
            command=self.with_options(settings.command, options, self.syntax_of(settings)),
            env={name: text for name, text in env.items() if text is not None},
        )

    @cached_property
    def _head_names(self) -> set[str]:
        return {item.name for item in self.fields if item.place == "head"}

    def setup(self, command: Command | None) -> Setup:
        options: dict[str, Option] = {}
        for role, item in self.roles.items():
            if item.place == "option":
                value = self.value(command, role) if command else None
                is_default = bool(command and value and self.given(command, item.name) is None)
                options[role] = Option(item.name, value, is_default)
        return Setup(self.id, options)

    # What the installed version makes of it.

    def discover(self, settings: Settings) -> Schema:
        """Every option of the installed version. Raises a UserError that says why it cannot."""
        return self.assumed_schema(settings.command)

    def schema_key(self, command: Command) -> Hashable:
        """Equal for commands that have the same options."""
        return command[: self.options_start(command)]

    def assumed_schema(self, command: Command) -> Schema:
        return self._assumed if self.has_known_defaults(command) else self._without_defaults

    @cached_property
    def _assumed(self) -> Schema:
        texts = {item.name: item.default for item in self.fields if item.default is not None}
        texts |= self.data.get("defaults", {})
        defaults = {name: self.typed(name, text) for name, text in texts.items()}
        return replace(self._without_defaults, defaults=defaults)

    @cached_property
    def _without_defaults(self) -> Schema:
        return Schema({item.name: item for item in self.fields}, {})

    def spelling(self, name: str, schema: Schema) -> str:
        """Of an option that the command does not give yet."""
        return name

    def typed(self, name: str, text: str) -> Any:
        """What the framework reads from a value's text."""
        return guessed(text)

    def config(self, settings: Settings, schema: Schema, *, reads_files: bool) -> Config:
        roles = {item.role: item.name for item in schema.fields.values() if item.role}
        config = Config(
            settings,
            schema,
            roles,
            self.syntax_of(settings) if reads_files else self.syntax(settings.command),
        )
        for name in self.config_file_names(settings.command) if reads_files else ():
            try:
                config.files.append(read_config_file(settings.folder, name))
            except UnreadableConfig as error:
                self.without_file(config, name, str(error))
            else:
                self.read_file(config, config.files[-1])
        self.read(config)
        return config

    def config_file_names(self, command: Command) -> list[str]:
        """Returns the config files that the command names, the lowest layer first."""
        return []

    def read_file(self, config: Config, file: ConfigFile) -> None:
        """Fills in what a config file sets."""
        config.file_values |= leaves(file.content, is_option=config.schema.fields.__contains__)

    def without_file(self, config: Config, name: str, why: str) -> None:
        """Reports a config file that cannot be read, and drops the defaults that it may change."""
        if not config.schema.is_complete and self.has_known_defaults(config.settings.command):
            return  # the data file has that file's values
        config.unread.append(f"`{name}` cannot be read. {why}")
        config.schema = replace(config.schema, defaults={})
        severity = "error" if config.schema.is_complete else "warning"
        config.faults.append(
            option_fault("config-file", f"Cannot read {name}", why, name, (), severity)
        )

    def read(self, config: Config) -> None:
        """Fills in what the command gives, and the faults that reading it shows."""
        command, syntax = config.settings.command, config.syntax
        known = (*_USUAL_NAMES, *config.schema.fields, *config.file_values)
        names = {syntax.key(name): name for name in known}
        for item in syntax.split(command[self.options_start(command) :]):
            if item.name and item.value is not None:
                name = names.get(syntax.key(item.name), item.name)
                config.given[name] = self.typed(name, syntax.unquote(item.value))
        config.given |= {name: guessed(text) for name, text in self.head(command).items()}
        for item in self.fields:
            if item.place == "variable" and (text := config.variable(item.name)) is not None:
                config.given[item.name] = guessed(text)

    def findings(self, config: Config) -> Iterable[Finding]:
        """Of the framework's own rules."""
        return ()

    def modules(self, config: Config) -> list[str]:
        """Which its interpreter must have."""
        return self.data.get("modules", [])


def working_folder() -> str:
    try:
        return str(Path.cwd())
    except FileNotFoundError:
        return str(Path.home())
