"""What every framework adapter provides. Its fields and presets are in resources/frameworks."""

import tomllib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar, NamedTuple

from ..resources import FOLDER
from ..triage.findings import Finding
from ..triage.log import Log
from ..triage.setup import Option, Setup
from .fields import Field, Preset
from .settings import Settings
from .syntax import Syntax

Command = tuple[str, ...]


class Recovered(NamedTuple):
    """What a log shows of the command that wrote it."""

    command: Command | None


class Framework(ABC):
    id: ClassVar[str]
    is_fallback: ClassVar[bool] = False

    def __init__(self) -> None:
        data = tomllib.loads((FOLDER / "frameworks" / f"{self.id}.toml").read_text("utf-8"))
        self.title: str = data["title"]
        self.position: int = data["position"]
        self.modules: list[str] = data.get("modules", [])  # which its interpreter must have
        self.install_advice: str = data.get("install_advice", "")
        self.fields = tuple(Field(**table) for table in data.get("field", []))
        self.presets = {table["id"]: Preset(**table) for table in data.get("preset", [])}
        self.roles = {item.role: item for item in self.fields if item.role}

    @abstractmethod
    def options_start(self, command: Command) -> int | None:
        """Where the options begin, or None if the command is not this framework's."""

    @abstractmethod
    def syntax(self, command: Command) -> Syntax: ...

    @abstractmethod
    def new_settings(self, preset: str | None = None) -> Settings:
        """What a fresh form holds."""

    def check(self, command: Command) -> list[Finding]:
        """The framework's own rules."""
        return []

    def recover(self, log: Log) -> Recovered | None:
        """None unless this framework wrote the log."""
        return None

    def has_known_defaults(self, command: Command) -> bool:
        return True

    def with_own_outputs(self, command: Command, suffix: str) -> Command:
        """A copy must not resume, or prune, what the original saved."""
        return command

    def for_next_launch(self, command: Command) -> Command:
        """What a form should hold once this command has been launched from it."""
        return command

    def run_name(self, command: Command) -> str:
        return self.value(command, "experiment_name") or self.id

    def findings(self, command: Command) -> list[Finding]:
        """All faults that the command alone shows."""
        by_field = (item.check(self.given(command, item.name)) for item in self.fields)
        return [*(finding for findings in by_field for finding in findings), *self.check(command)]

    def given(self, command: Command, name: str) -> str | None:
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

    def count(self, command: Command, role: str) -> int | None:
        value = self.value(command, role) or ""
        return int(value) or None if value.isdecimal() and len(value) < 10 else None

    def with_options(self, command: Command, changes: Mapping[str, str | None]) -> Command:
        syntax, start = self.syntax(command), self.options_start(command) or 0
        spellings = {syntax.key(item.name): item.name for item in self.fields}
        named = {spellings.get(syntax.key(name), name): value for name, value in changes.items()}
        return (*command[:start], *syntax.write(command[start:], named))

    def setup(self, command: Command | None) -> Setup:
        options: dict[str, Option] = {}
        for role, item in self.roles.items():
            value = self.value(command, role) if command else None
            is_default = bool(command and value and self.given(command, item.name) is None)
            options[role] = Option(item.name, value, is_default)
        return Setup(self.id, options)


def working_folder() -> str:
    try:
        return str(Path.cwd())
    except FileNotFoundError:
        return str(Path.home())
