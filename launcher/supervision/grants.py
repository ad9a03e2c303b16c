"""Decides whose turn it is in the queue, and which GPUs that run gets."""

import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...triage.core.errors import UserError
from ...triage.core.numbers import count
from ..backends import backend_of
from ..host.gpus import GpuSnapshot, visible_gpus
from ..host.preferences import stored_preferences
from ..runs.record import Run
from ..settings import Settings, parse_gpus
from .queue import Entry, Queue

_UNWATCHED_SECONDS = 30  # after that long without a look, a GPU may have been used meanwhile


class Waiting(NamedTuple):
    run: Run
    expects_gpus: bool  # so that it waits for a driver that has gone


class Turn(NamedTuple):
    run: Run
    gpus: tuple[int, ...]


def with_named_gpus(settings: Settings) -> Settings:
    """Returns a queued run's settings, with the GPUs that its variables name as its own."""
    named = settings.env.get("CUDA_VISIBLE_DEVICES", "")
    if settings.gpus is None and re.fullmatch(r"\d+(,\d+)*", named):
        return replace(settings, gpus=tuple(map(int, named.split(","))))
    return settings


def require_room(run: Run, found: GpuSnapshot) -> None:
    """A run that could never have its turn must not hold up the queue."""
    allowed, wanted = _allowed_gpus(found), run.policy.gpu_count or 1
    named = run.settings.gpus
    if found.gpus and (barred := [index for index in named or () if index not in allowed]):
        raise UserError(f"The queue may not use GPU {barred[0]}. See `trainmedic config`.")
    if found.gpus and named is None and wanted > len(allowed):
        raise UserError(
            f"The run wants {count(wanted, 'GPU')}, and the queue may use {len(allowed)}."
        )


def granted_env(run: Run) -> dict[str, str]:
    """Returns the variables that keep a run to the GPUs that the queue gave it."""
    if not run.state.gpus:
        return {}
    return {"CUDA_VISIBLE_DEVICES": ",".join(map(str, run.state.gpus))}


def next_turn(
    queue: Queue, waiting: Mapping[str, Waiting], others: Sequence[Run], found: GpuSnapshot
) -> Turn | None:
    """Returns the first of the waiting runs that may start, and notes why those before it wait.

    `waiting` holds the caller's runs by id. `others` are this host's other local runs that are
    live or just ending, without the queued ones that hold no GPUs.
    """
    for entry, reserved in queue.in_line():
        if own := waiting.get(entry.run):
            try:
                gpus, entry.reason = _grant(queue, entry, others, found, reserved, own.expects_gpus)
            except UserError as error:
                gpus, entry.reason = None, str(error)
            if gpus is not None:
                return Turn(own.run, gpus)
    return None


def _allowed_gpus(found: GpuSnapshot) -> list[int]:
    allowed = parse_gpus(stored_preferences().allowed_gpus)
    return [
        state.gpu.index for state in found.gpus if allowed is None or state.gpu.index in allowed
    ]


def booked(run: Run, found: GpuSnapshot) -> set[int]:
    """A run that does not say which GPUs it uses may use any."""
    if run.state.gpus is not None:
        return set(run.state.gpus)
    if run.state.is_queued or not backend_of(run.settings).is_local:
        return set()
    named = {**run.settings.env, **run.added_env}.get("CUDA_VISIBLE_DEVICES")
    visible = visible_gpus([state.gpu for state in found.gpus], named)
    return {gpu.index for gpu in visible[: run.policy.gpu_count if named is None else None]}


def _grant(
    queue: Queue,
    own: Entry,
    others: Sequence[Run],
    found: GpuSnapshot,
    reserved: set[int],
    expects_gpus: bool,
) -> tuple[tuple[int, ...] | None, str]:
    wanted = own.gpu_count if own.named is None else len(own.named)
    if not found.gpus and expects_gpus:
        return None, f"It waits for the driver. {found.why_none}"
    if not found.gpus or not wanted:
        other = next((other for other in others if not booked(other, found)), None)
        if not other and reserved:
            return None, "It waits behind an earlier run."
        return (
            (None, f"Without GPUs, runs go one at a time, and {other.name} is running.")
            if other
            else ((), "")
        )
    now, patience = time.time(), stored_preferences().free_seconds
    known = queue.free_since if 0 <= now - queue.looked < _UNWATCHED_SECONDS else {}
    taken = {index for other in others for index in booked(other, found)}
    keys = {
        state.gpu.index: state.gpu.uuid or str(state.gpu.index)
        for state in found.gpus
        if not state.is_busy
    }
    queue.free_since = {key: known.get(key, now) for key in keys.values()}
    queue.looked = queue.looked if 0 <= now - queue.looked < _UNWATCHED_SECONDS / 3 else now
    candidates = [
        index for index in _allowed_gpus(found) if index in keys and index not in taken | reserved
    ]
    free = [index for index in candidates if now - queue.free_since[keys[index]] >= patience]
    chosen = free[:wanted] if own.named is None else [index for index in own.named if index in free]
    if len(chosen) == wanted:
        return tuple(chosen), ""
    what = count(wanted, "GPU") if own.named is None else f"GPU {', '.join(map(str, own.named))}"
    return (
        None,
        f"It waits for {what} to be free for {patience:g} s. Idle now: "
        f"{', '.join(map(str, candidates)) or 'none'}.",
    )
