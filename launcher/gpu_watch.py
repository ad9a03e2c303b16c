"""This machine's cards, with the owner and the run of each process on them."""

from contextlib import suppress
from typing import NamedTuple

import psutil

from .gpus import CardState
from .runs.processes import RUN_TAG, variable_of
from .runs.record import Run


class Tenant(NamedTuple):
    card: int
    pid: int
    memory_bytes: int | None
    owner: str | None  # None for a process that is gone, or outside this container
    program: str | None
    run: Run | None


def tenants(states: list[CardState], runs: list[Run]) -> list[Tenant]:
    by_id = {run.id: run for run in runs}
    found: list[Tenant] = []
    for state in states:
        for pid, memory in state.processes:
            owner = program = None
            with suppress(psutil.Error, KeyError):
                process = psutil.Process(pid)
                owner, program = process.username(), process.name()
            found.append(
                Tenant(
                    state.card.index,
                    pid,
                    memory,
                    owner,
                    program,
                    by_id.get(variable_of(pid, RUN_TAG) or ""),
                )
            )
    return found
