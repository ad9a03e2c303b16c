"""Defines what a run's record keeps of its training's health, so that a list need not judge it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

NOT_FINITE = "not-finite"


@dataclass(frozen=True)
class Divergence:
    """Says which checkpoints were saved before the numbers became NaN or infinite."""

    last_finite_step: int  # -1 where there was none
    last_sound_step: int  # the newest whose update is known to have left the weights finite
    time: float = field(compare=False)  # an estimate, which moves a little as readings come in


@dataclass(frozen=True)
class Problem:
    id: str  # of its finding
    title: str
    step: int  # at which it began
    divergence: Divergence | None = None


def divergence_of(problems: Iterable[Problem]) -> Divergence | None:
    return next((item.divergence for item in problems if item.divergence), None)


def problems_in(record: dict[str, Any]) -> tuple[Problem, ...]:
    """Reads them from the fields of run.json."""
    return tuple(map(_problem, record.get("problems", ())))


def _problem(row: dict[str, Any]) -> Problem:
    divergence = Divergence(**row["divergence"]) if row["divergence"] else None
    return Problem(str(row["id"]), str(row["title"]), int(row["step"]), divergence)
