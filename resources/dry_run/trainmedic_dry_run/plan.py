"""Holds what the app asks of a dry run."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Plan:
    driver: str  # a module in `drivers`
    program: str  # a script's path, or a module's name
    arguments: list[str]
    facts: dict[str, Any]  # what the adapter tells its driver
    scratch: str  # the only folder that may be written to
    has_second_stage: bool
