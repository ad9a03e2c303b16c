"""Carries what a diagnosis may know about the settings and the machine behind a log."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from .crash_values import RecordedCrash
from .roles import Role


@dataclass(frozen=True)
class Option:
    name: str
    value: str | None  # None where it is not known
    is_default: bool = False
    is_variable: bool = False
    linked: tuple[str, ...] = ()  # options that a fix must set to the same value
    is_set: bool = False  # by an argument, a variable or a config file
    choices: tuple[str, ...] = ()  # the only values that it takes, if it has such a list


class Program(Protocol):
    """Looks up options by other means than their roles."""

    def option(self, name: str) -> Option | None:
        """Returns the one option that the program has of that name, or with that last part."""
        ...

    def holders(self, value: str) -> list[Option]:
        """Returns the options that are set to this value, or to a list that holds it."""
        ...

    def spelled(self, name: str, value: object) -> str | None:
        """Returns the text that gives the option this value. None leaves the option out."""
        ...

    def replaced(self, name: str, old: str, new: object) -> str | None:
        """Returns the text of an option's value, in which one item is another."""
        ...


class Machine(Protocol):
    """Answers for the machine and the folder in which a run was started."""

    def gpus(self) -> int: ...

    def cpus(self) -> int: ...

    def free_port(self) -> int: ...

    def nearest_path(self, path: str) -> str | None:
        """Returns the existing path that a missing one is a misspelling of."""
        ...


@dataclass(frozen=True)
class KnownOptions:
    framework: str | None = None
    options: Mapping[Role, Option] = field(default_factory=dict[Role, Option])
    env: Mapping[str, str] = field(default_factory=dict[str, str])
    own_run: bool = False  # Trainmedic started it, and so can start it again
    variant: str | None = None
    program: Program | None = None
    machine: Machine | None = None
    versions: Mapping[str, str] = field(default_factory=dict[str, str])  # as the run recorded them
    crashes: tuple[RecordedCrash, ...] = ()
    is_example: bool = False  # the catalogue shows it, so a remedy keeps its safety without a run
