"""Implements the queue without a daemon: each waiting supervisor asks, under one lock, for its
turn.
"""

from __future__ import annotations

import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cache

from ...triage.core.errors import UserError
from ...triage.core.numbers import count
from ..backends import backend_of
from ..host.app_log import logged
from ..host.gpus import GpuSnapshot, snapshot, visible_gpus
from ..host.preferences import stored_preferences
from ..host.process_ids import ProcessId
from ..host.storage import home, read_record, write_record
from ..runs.record import Run
from ..runs.state import State
from ..runs.store import RunStore
from ..settings import parse_gpus
from .attendance import attended_runs, live_runs

_FILE = "queue.json"
_UNWATCHED_SECONDS = 30  # after that long without a look, a GPU may have been used meanwhile


@dataclass
class Entry:
    run: str
    supervisor: ProcessId
    named: list[int] | None
    gpu_count: int
    sweep: str | None
    reason: str = ""  # why it waits, as of its last look


@dataclass
class Queue:
    entries: list[Entry] = field(default_factory=list[Entry])  # in their order
    paused: dict[str, str] = field(default_factory=dict[str, str])  # sweeps, and why
    free_since: dict[str, float] = field(default_factory=dict[str, float])  # by the GPU's UUID
    looked: float = 0

    @staticmethod
    def load() -> Queue:
        """A damaged file costs only the order: each waiting run enters itself again."""
        with suppress(UserError, KeyError, TypeError):
            record = read_record(home() / _FILE)
            entries = [
                Entry(**item | {"supervisor": ProcessId(**item["supervisor"])})
                for item in record["entries"]
            ]
            entries = [item for item in entries if item.supervisor.is_of_this_boot()]
            return Queue(entries, record["paused"], record["free_since"], record["looked"])
        return Queue()

    def entry(self, run_id: str) -> Entry | None:
        return next((item for item in self.entries if item.run == run_id), None)

    def runs(self) -> list[Run]:
        queued = {run.id: run for run in live_runs() if run.status == "queued"}
        return [queued[item.run] for item in self.entries if item.run in queued]

    def reserved_before(self, own: Entry) -> set[int] | None:
        """Returns none where an earlier run takes any GPUs, so that this one has to let it go
        first.
        """
        reserved: set[int] = set()
        for item in self.entries[: self.entries.index(own)]:
            if item.sweep not in self.paused and item.supervisor.is_alive():
                if item.named is None:
                    return None
                reserved.update(item.named)
        return reserved

    def in_line(self) -> Iterator[tuple[Entry, set[int]]]:
        """Yields each entry that may start next, with the GPUs that earlier ones wait for."""
        reserved: set[int] = set()
        is_alive = cache(ProcessId.is_alive)
        for item in self.entries:
            if item.sweep not in self.paused and is_alive(item.supervisor):
                yield item, reserved
                if item.named is None:
                    return  # it takes any GPUs, so the others have to let it go first
                reserved = reserved.union(item.named)

    def why_waiting(self, run_id: str) -> str:
        own = self.entry(run_id)
        if own and own.sweep and own.sweep in self.paused:
            return f"Its sweep is paused: {self.paused[own.sweep]}"
        if own and self.reserved_before(own) is None:
            return f"It waits behind {count(self.entries.index(own), 'earlier run')}."
        return own.reason if own else ""


@contextmanager
def editing() -> Generator[Queue]:
    with RunStore().locked():
        queue = Queue.load()
        before = asdict(queue)
        yield queue
        if asdict(queue) != before:
            write_record(home() / _FILE, asdict(queue))


def enter(queue: Queue, run: Run, supervisor: ProcessId) -> Entry:
    """A run whose supervisor is replaced keeps its place."""
    if not (own := queue.entry(run.id)):
        named = run.settings.gpus
        wanted = 1 if run.policy.gpu_count is None else run.policy.gpu_count
        own = Entry(
            run.id, supervisor, None if named is None else list(named), wanted, run.policy.sweep
        )
        queue.entries.append(own)
    own.supervisor = supervisor
    return own


def leave(run_id: str) -> None:
    with logged(f"take {run_id} out of the queue", OSError), editing() as queue:
        queue.entries = [item for item in queue.entries if item.run != run_id]


def move(run: Run, place: int) -> None:
    """Moves the run to that place, counted from 1."""
    with editing() as queue:
        if not (own := queue.entry(run.id)):
            raise UserError(f"{run.name} is not in the queue.")
        queue.entries.remove(own)
        queue.entries.insert(max(0, place - 1), own)


def pause(sweep: str, why: str) -> None:
    with editing() as queue:
        if any(item.sweep == sweep for item in queue.entries):
            queue.paused[sweep] = why


def go_on() -> None:
    with editing() as queue:
        queue.paused.clear()


def allowed_gpus(found: GpuSnapshot) -> list[int]:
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


def try_to_claim(run: Run, state: State, expects_gpus: bool) -> State | None:
    """Returns the run's state with its GPUs, saved, once it is its turn."""
    seen = Queue.load()
    if (
        (own := seen.entry(run.id))
        and own.supervisor == state.supervisor
        and (own.sweep in seen.paused or seen.reserved_before(own) is None)
    ):
        return None  # the usual case, which takes neither the lock nor the driver
    found = snapshot()
    with editing() as queue:
        own = enter(queue, run, state.supervisor)
        if (reserved := queue.reserved_before(own)) is None or own.sweep in queue.paused:
            return None
        others = [
            other
            for other in attended_runs()
            if other.id != run.id and backend_of(other.settings).is_local
        ]
        try:
            gpus, own.reason = _grant(queue, own, others, found, reserved, expects_gpus)
        except UserError as error:
            gpus, own.reason = None, str(error)
        if gpus is None:
            return None
        claimed = replace(state, gpus=gpus)
        claimed.save(run.folder)
        return claimed


def _grant(
    queue: Queue,
    own: Entry,
    others: list[Run],
    found: GpuSnapshot,
    reserved: set[int],
    expects_gpus: bool,
) -> tuple[tuple[int, ...] | None, str]:
    wanted = own.gpu_count if own.named is None else len(own.named)
    if not found.gpus and expects_gpus:
        return None, f"It waits for the driver. {found.why_none}"
    if not found.gpus or not wanted:
        active = (
            other for other in others if other.state.gpus is not None or not other.state.is_queued
        )
        other = next((other for other in active if not booked(other, found)), None)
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
        index for index in allowed_gpus(found) if index in keys and index not in taken | reserved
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
