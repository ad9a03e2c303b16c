"""Decides whose turn it is in the queue, and which GPUs that run gets."""

import os
import re
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from ...triage.core.errors import UserError
from ...triage.core.numbers import count
from ..host.gpu_blockers import why_busy
from ..host.gpus import Gpu, GpuSnapshot, listed_gpus
from ..host.preferences import Preferences, stored_preferences
from ..runs.record import Run
from ..settings import Settings
from ..settings.variables import VISIBLE_GPUS
from .bookings import booked
from .gpu_needs import Need, Wish, need_of
from .queue import Entry, Queue

START_ANYWAY_FILE = "start-anyway"

_UNWATCHED_SECONDS = 30  # after that long without a look, a GPU may have been used meanwhile
_BEHIND = "It waits behind an earlier run."

# The GPUs for the trainer, or why the run waits.
Answer = tuple[int, ...] | str


class Waiting(NamedTuple):
    run: Run
    expects_gpus: bool  # so that it waits for a driver that has gone


class Turn(NamedTuple):
    run: Run
    gpus: tuple[int, ...]


def with_named_gpus(settings: Settings) -> Settings:
    """Returns a queued run's settings, with the GPUs that its variables name as its own."""
    named = settings.env.get(VISIBLE_GPUS, "")
    if settings.gpus is None and re.fullmatch(r"\d+(,\d+)*", named):
        return replace(settings, gpus=tuple(map(int, named.split(","))))
    return settings


def require_room(run: Run, found: GpuSnapshot) -> None:
    """A run that could never have its turn must not hold up the queue."""
    if found.gpus:
        need_of(Wish.of(run), found, stored_preferences().allowed_gpus)


def next_turn(
    queue: Queue, waiting: Mapping[str, Waiting], others: Sequence[Run], found: GpuSnapshot
) -> Turn | None:
    """Returns the first of the waiting runs that may start, and notes why those before it wait.

    `waiting` holds the caller's runs by id. `others` are this host's other local runs that are
    live or just ending, without the queued ones that hold no GPUs.
    """
    look = _Look(queue, others, found)
    for own in waiting.values():
        is_urged = os.path.exists(f"{own.run.folder}/{START_ANYWAY_FILE}")  # noqa: PTH110 (hot path)
        if is_urged and not isinstance(gpus := look.answer_anyway(own), str):
            return Turn(own.run, gpus)
    for entry, reserved in queue.in_line():
        if own := waiting.get(entry.run):
            answer = look.answer(own, entry, reserved)
            if not isinstance(answer, str):
                entry.reason = ""
                return Turn(own.run, answer)
            entry.reason = answer
    return None


class _Look:
    """Holds one look at the machine, and works out only once what the waiting runs share."""

    def __init__(self, queue: Queue, others: Sequence[Run], found: GpuSnapshot) -> None:
        self._queue, self._found, self._now = queue, found, time.time()
        self._bookings = [(run, booked(run, found)) for run in others]
        self._needs: dict[Wish, Need] = {}
        self._answers: dict[tuple[Need, frozenset[int]], Answer] = {}

    def answer(self, own: Waiting, entry: Entry, reserved: Collection[int]) -> Answer:
        """Also notes in the entry which GPUs later runs have to leave to this one."""
        wish = Wish.of(own.run)
        try:
            need = self._need(wish, own.expects_gpus)
        except UserError as error:
            return str(error)
        if self._found.gpus:
            may_take_any = need.gpu_count and wish.shell is None
            entry.named = None if may_take_any else sorted(need.indices)
        key = need, frozenset(reserved)
        if key not in self._answers:
            self._answers[key] = self._alone(reserved) if need.is_empty else self._free_gpus(*key)
        return self._answers[key]

    def answer_anyway(self, own: Waiting) -> Answer:
        """Gives the run the least used of the GPUs that it may have."""
        try:
            need = self._need(Wish.of(own.run), own.expects_gpus)
        except UserError as error:
            return str(error)
        readings = {state.gpu: state.reading for state in self._found.gpus}

        def load(gpu: Gpu) -> tuple[bool, bool, bool, int]:
            reading, is_booked = readings[gpu], bool(self._booker(gpu))
            return reading.is_silent, is_booked, gpu in self._busy, reading.memory_bytes or 0

        return need.granted_from(sorted(need.pool, key=load))

    def _need(self, wish: Wish, expects_gpus: bool) -> Need:
        if not self._found.gpus:
            if expects_gpus:
                raise UserError(f"It waits for the driver. {self._found.why_none}")
            return Need(())
        if wish not in self._needs:
            self._needs[wish] = need_of(wish, self._found, self._preferences.allowed_gpus)
        return self._needs[wish]

    def _alone(self, reserved: Collection[int]) -> Answer:
        if other := next((run for run, devices in self._bookings if not devices), None):
            return f"Without GPUs, runs go one at a time, and {other.name} is running."
        return _BEHIND if reserved else ()

    def _free_gpus(self, need: Need, reserved: Collection[int]) -> Answer:
        # Places are kept by number, which would hold up all slices of a GPU for one of them.
        devices = [
            gpu for gpu in (*need.named, *need.pool) if gpu.is_slice or gpu.index not in reserved
        ]
        patience = self._preferences.free_seconds
        idle_seconds = self._idle_seconds
        if not need.is_met_by(devices):
            return _BEHIND
        idle = [gpu for gpu in devices if gpu in idle_seconds and not self._booker(gpu)]
        free = [gpu for gpu in idle if idle_seconds[gpu] >= patience]
        if need.is_met_by(free):
            return need.granted_from(gpu for gpu in need.pool if gpu in free)
        wanted = [count(need.gpu_count, "GPU")] if need.gpu_count else []
        wanted += [f"GPU {listed_gpus(need.named)}"] if need.named else []
        return " ".join(
            [
                f"It waits for {' and '.join(wanted)} to be free for {patience:g} s.",
                *self._blockers(gpu for gpu in devices if gpu not in idle),
                f"Idle now: {listed_gpus(idle) or 'none'}.",
            ]
        )

    def _blockers(self, devices: Iterable[Gpu]) -> list[str]:
        """Returns a sentence for each busy device, then one for each run that has booked some."""
        sentences: list[str] = []
        by_run: dict[str, list[Gpu]] = {}
        for gpu in devices:
            if run := self._booker(gpu):
                by_run.setdefault(run.name, []).append(gpu)
            else:
                sentences.append(f"GPU {gpu.device_id} {self._busy[gpu]}.")
        for name, gpus in by_run.items():
            named = listed_gpus(gpus)
            subject = f"GPUs {named} are" if len(gpus) > 1 else f"GPU {named} is"
            sentences.append(f"{subject} booked by your run {name}.")
        return sentences

    def _booker(self, gpu: Gpu) -> Run | None:
        for run, devices in self._bookings:
            if any(gpu.is_within(other) or other.is_within(gpu) for other in devices):
                return run
        return None

    @cached_property
    def _preferences(self) -> Preferences:
        return stored_preferences()

    @cached_property
    def _busy(self) -> dict[Gpu, str]:
        small = self._preferences.small_process_mib
        return {state.gpu: why for state in self._found.devices if (why := why_busy(state, small))}

    @cached_property
    def _idle_seconds(self) -> dict[Gpu, float]:
        """Returns for how long each idle device has been so, and keeps that in the queue."""
        queue, now = self._queue, self._now
        known = queue.free_since if 0 <= now - queue.looked < _UNWATCHED_SECONDS else {}
        idle = (state.gpu for state in self._found.devices if state.gpu not in self._busy)
        keys = {gpu: gpu.uuid or str(gpu.index) for gpu in idle}
        queue.free_since = {key: known.get(key, now) for key in keys.values()}
        if not 0 <= now - queue.looked < _UNWATCHED_SECONDS / 3:
            queue.looked = now
        return {gpu: now - queue.free_since[key] for gpu, key in keys.items()}
