"""A grid of runs from several values of some options."""

import math
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

from ...triage.errors import UserError
from ..checking.checks import examine
from ..frameworks import framework_of
from .launch import Launch, cloned

_MOST_MEMBERS = 200


def members_of(launch: Launch, grid: Mapping[str, Sequence[str]]) -> list[Launch]:
    """Checked, unless forced, and each with an experiment name and output folder of its own."""
    if (size := math.prod(map(len, grid.values()))) > _MOST_MEMBERS:
        raise UserError(f"That sweep has {size:,} runs, and {_MOST_MEMBERS} is the most.")
    settings, framework = launch.settings, framework_of(launch.settings.command)
    tag = secrets.token_hex(2)
    care = replace(
        launch.care,
        is_queued=True,
        sweep=f"{launch.name or framework.run_name(settings.command)}-{tag}",
    )
    members: list[Launch] = []
    faults: list[str] = []
    for number, values in enumerate(product(*grid.values()), 1):
        chosen = dict(zip(grid, values, strict=True))
        own = cloned(framework.edited(settings, chosen), f"-{tag}-{number}")
        label = ",".join(f"{name.rpartition('.')[2]}={text}" for name, text in chosen.items())
        members.append(replace(launch, settings=own, name=f"{care.sweep}-{label}", care=care))
        errors = (
            []
            if care.is_forced
            else [
                item for item in examine(own, is_queued=True).findings if item.severity == "error"
            ]
        )
        faults += [f"{label}: {errors[0].title}. {errors[0].explanation}"] if errors else []
    if faults:
        raise SweepRefused(
            f"Nothing was queued, since {len(faults)} of the {size} runs did not pass the checks. "
            + " ".join(faults[:6])
        )
    return members


class SweepRefused(UserError):
    pass
