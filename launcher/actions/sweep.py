"""Makes a grid of runs from several values of some options."""

import secrets
from dataclasses import replace
from itertools import product

from ...triage.core.errors import UserError
from ..frameworks import framework_of
from ..frameworks.editing import with_changes
from ..frameworks.resolver import Resolver
from ..outputs.copies import with_own_outputs
from .request import Launch

_MOST_MEMBERS = 200


def sweep_members(request: Launch) -> list[tuple[str, Launch]]:
    """Returns each member with the values that it stands for. Each has outputs of its own."""
    if request.run_count > _MOST_MEMBERS:
        raise UserError(
            f"That sweep has {request.run_count:,} runs, and {_MOST_MEMBERS} is the most."
        )
    settings, grid = request.settings, request.grid
    resolve = Resolver()
    framework, tag = framework_of(settings), secrets.token_hex(2)
    sweep = f"{request.name or framework.run_name(resolve(settings))}-{tag}"
    queued = request.with_policy(is_queued=True, sweep=sweep)
    members: list[tuple[str, Launch]] = []
    for number, values in enumerate(product(*grid.values()), 1):
        chosen = dict(zip(grid, values, strict=True))
        own = with_own_outputs(resolve(with_changes(settings, chosen).settings), f"-{tag}-{number}")
        label = ",".join(f"{name.rpartition('.')[2]}={text}" for name, text in chosen.items())
        members.append((label, replace(queued, settings=own, name=f"{sweep}-{label}", grid={})))
    return members
