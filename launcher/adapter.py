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
from .options.schema import Schema
from .options.values import guessed
from .settings import Settings
from .syntax import Syntax

if TYPE_CHECKING:
    from ..triage.findings import Finding
    from ..triage.log import Log

Command = tuple[str, ...]
Changes = Mapping[str, str | None]


class Recovered(NamedTuple):
    """What a log shows of the command that wrote it."""

    command: Command | None


class Framework(ABC):
    id: ClassVar[str]
    title: ClassVar[str]
    position: ClassVar[int]  # among the forms; the first that claims a command gets it
    start: ClassVar[Command] = ()  # of a fresh form's command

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

    def with_own_outputs(self, command: Command, suffix: str) -> Command:
        """A copy must not resume, or prune, what the original saved."""
        changes: dict[str, str | None] = {}
        for role, otherwise in (("experiment_name", "run"), ("output_folder", "")):
            value = (self.value(command, role) or otherwise) if role in self.roles else ""
            if value and "experiment_name}" not in value:
                changes[self.roles[role].name] = self._with_suffix(command, value, suffix)
        if "output_folder" not in self.roles and (folder := self.given(command, "output_dir")):
            changes["output_dir"] = self._with_suffix(command, folder, suffix)
        return self.with_options(command, changes)

    def _with_suffix(self, command: Command, value: str, suffix: str) -> str:
        if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":  # the program's quotes
            return f"{value[:-1].rstrip('/')}{suffix}{value[-1]}"
        return self.syntax(command).quote(value.rstrip("/") + suffix)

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

    def with_options(self, command: Command, changes: Changes) -> Command:
        syntax, start = self.syntax(command), self.options_start(command) or 0
        options = {name: text for name, text in changes.items() if name not in self._head_names}
        command = (*command[:start], *syntax.write(command[start:], options))
        head = {name: text for name, text in changes.items() if name in self._head_names}
        return self.with_head(command, head) if head else command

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

    def config(self, settings: Settings, schema: Schema) -> Config:
        roles = {item.role: item.name for item in schema.fields.values() if item.role}
        config = Config(settings, schema, roles)
        self.read(config)
        return config

    def read(self, config: Config) -> None:
        """Fills in what the command gives, and the faults that reading it shows."""
        command = config.settings.command
        syntax = self.syntax(command)
        names = {syntax.key(name): name for name in config.schema.fields}
        for item in syntax.split(command[self.options_start(command) :]):
            if item.name and item.value is not None:
                name = names.get(syntax.key(item.name), item.name)
                config.given[name] = self.typed(name, item.value)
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
