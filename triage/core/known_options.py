"""Carries what a diagnosis may know about the settings behind a log."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from .roles import Role


@dataclass(frozen=True)
class Option:
    name: str
    value: str | None  # None where it is not known
    is_default: bool = False
    is_variable: bool = False
    linked: tuple[str, ...] = ()  # options that a fix must set to the same value


@dataclass(frozen=True)
class KnownOptions:
    framework: str | None = None
    options: Mapping[Role, Option] = field(default_factory=dict[Role, Option])
    env: Mapping[str, str] = field(default_factory=dict[str, str])
    own_run: bool = False  # Trainmedic started it, and so can start it again
    variant: str | None = None
