"""Reads and edits this host's queue: the order of its runs, and why each waits."""

from __future__ import annotations

import os
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from ...triage.core.errors import UserError
from ...triage.core.numbers import count
from ..host.app_log import logged
from ..host.machine import host_folder
from ..host.process_ids import ProcessId
from ..host.storage import home_path, modified, read_record, write_record
from ..runs.record import Run
from ..runs.store import RunStore
from .attendance import attended_runs

_FILE = "queue.json"


@dataclass
class Entry:
    run: str
    supervisor: ProcessId  # its keeper, until its turn
    named: list[int] | None
    gpu_count: int
    sweep: str | None
    reason: str = ""  # why it waits, as of its last look


@dataclass
class Queue:
    file: Path
    entries: list[Entry] = field(default_factory=list[Entry])  # in their order
    paused: dict[str, str] = field(default_factory=dict[str, str])  # sweeps, and why
    free_since: dict[str, float] = field(default_factory=dict[str, float])  # by the GPU's UUID
    looked: float = 0

    @staticmethod
    def load() -> Queue:
        """Joins the first release's one queue for as long as that has runs of this host."""
        shared, own = _files()
        found = Queue._read(shared)
        return found if found.entries else Queue._read(own)

    @staticmethod
    def _read(file: Path) -> Queue:
        """A damaged file costs only the order: each keeper enters its runs again."""
        with suppress(UserError, KeyError, TypeError):
            record = read_record(file)
            entries = [
                Entry(**item | {"supervisor": ProcessId(**item["supervisor"])})
                for item in record["entries"]
            ]
            entries = [item for item in entries if item.supervisor.is_of_this_boot()]
            return Queue(file, entries, record["paused"], record["free_since"], record["looked"])
        return Queue(file)

    def to_record(self) -> dict[str, Any]:
        return {
            "entries": [
                vars(item) | {"supervisor": vars(item.supervisor)} for item in self.entries
            ],
            "paused": dict(self.paused),
            "free_since": dict(self.free_since),
            "looked": self.looked,
        }

    def entry(self, run_id: str) -> Entry | None:
        return next((item for item in self.entries if item.run == run_id), None)

    def runs(self) -> list[Run]:
        queued = {run.id: run for run in attended_runs() if run.status == "queued"}
        return [queued[item.run] for item in self.entries if item.run in queued]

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
        if own and own.supervisor.is_alive() and all(item is not own for item, _ in self.in_line()):
            return f"It waits behind {count(self.entries.index(own), 'earlier run')}."
        return own.reason if own else ""


def _files() -> tuple[Path, Path]:
    return home_path() / _FILE, host_folder() / _FILE


def changed() -> list[int]:
    """Returns a value that changes with the queue."""
    return [modified(file) for file in _files()]


def wake() -> None:
    """Makes the keepers look at the queue at once."""
    with suppress(OSError):
        os.utime(Queue.load().file)


@contextmanager
def editing() -> Generator[Queue]:
    with RunStore().locked():
        queue = Queue.load()
        before = queue.to_record()
        yield queue
        if (after := queue.to_record()) != before:
            queue.file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_record(queue.file, after)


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


def leave(*run_ids: str) -> None:
    with logged(f"take {', '.join(run_ids)} out of the queue", OSError), editing() as queue:
        queue.entries = [item for item in queue.entries if item.run not in run_ids]


def move(run: Run, place: int) -> None:
    """Moves the run to that place, counted from 1."""
    with editing() as queue:
        if not (own := queue.entry(run.id)):
            raise UserError(f"{run.name} is not in this host's queue.")
        queue.entries.remove(own)
        queue.entries.insert(max(0, place - 1), own)


def pause(sweep: str, why: str) -> None:
    with editing() as queue:
        if any(item.sweep == sweep for item in queue.entries):
            queue.paused[sweep] = why


def go_on() -> None:
    with editing() as queue:
        queue.paused.clear()
