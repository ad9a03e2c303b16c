"""What a diagnosis may know about the settings behind a log."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Option:
    name: str
    value: str | None  # None where it is not known
    is_default: bool = False


@dataclass(frozen=True)
class Setup:
    framework: str | None = None
    options: Mapping[str, Option] = field(default_factory=dict[str, Option])  # by role
    env: Mapping[str, str] = field(default_factory=dict[str, str])
    own_run: bool = False  # Trainmedic started it, and so can start it again
