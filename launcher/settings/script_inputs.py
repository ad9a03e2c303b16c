"""Defines what an import was told, so that importing again gives the same settings."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class ScriptInputs:
    folder: str  # from which the script starts
    arguments: tuple[str, ...] = ()
    # These are added to the environment, and stand in for what the script would compute.
    variables: Mapping[str, str] = field(default_factory=dict[str, str])
    pick: int | None = None  # the number of one of its commands, from 1
    asks_for_unset: bool = True  # otherwise an unset variable is empty, as in bash
    # What `date` gives. It is None for a script that ran by itself, at a time that is not known.
    time: float | None = field(default_factory=time.time)

    @classmethod
    def of_finished(cls, folder: str, arguments: tuple[str, ...] = ()) -> ScriptInputs:
        """Returns the inputs of a script that bash has run, so that there is nothing to ask."""
        return cls(folder, arguments, asks_for_unset=False, time=None)

    @classmethod
    def from_record(cls, stored: Mapping[str, Any]) -> ScriptInputs:
        """Raises KeyError, TypeError or ValueError for a damaged record."""
        return cls(
            str(stored["folder"]),
            tuple(map(str, stored["arguments"])),
            {name: str(value) for name, value in dict(stored["variables"]).items()},
            None if stored["pick"] is None else int(stored["pick"]),
            bool(stored["asks_for_unset"]),
            None if stored["time"] is None else float(stored["time"]),
        )
