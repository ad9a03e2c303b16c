"""The options of one installed version of a framework."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...triage.errors import UserError
from ..fields import Field

Era = tuple[int, ...]


class Unrunnable(UserError):
    """What kept the options from being read would stop the run too."""


@dataclass(frozen=True, eq=False)
class Schema:
    fields: Mapping[str, Field]
    defaults: Mapping[str, Any]
    is_complete: bool = False  # the framework knows no other option
    version: str | None = None
    era: Era | None = None  # the release that it behaves like; version numbers can mislead
    folder: str | None = None  # of its package
    why_partial: str | None = None
    facts: Mapping[str, Any] = field(default_factory=dict[str, Any])  # for its own adapter

    def is_before(self, *era: int) -> bool:
        """Known to be older than that release."""
        return self.era is not None and self.era < era

    def is_since(self, *era: int) -> bool:
        return self.era is not None and self.era >= era
