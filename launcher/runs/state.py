"""Reads and writes state.json, which says who looks after a run, and how it ended."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from ..host.machine import Host, boot_time, host_folder, this_host
from ..host.process_ids import ProcessId
from ..host.storage import read_record, write_record

Status = Literal["queued", "running", "succeeded", "failed", "stopped", "lost"]

LIVE_FOLDER = "live"  # beside the runs, with an empty file for each one that may be live
LOG_FILE = "output.log"
STATE_FILE = "state.json"
SUPERVISOR_LOG = "supervisor.log"  # also the lock that the one supervisor holds
LAUNCH_FILE = "launch.json"
STOP_FILE = "stop-requested"
STOP_LATER_FILE = "stop-after-checkpoint"


@dataclass(frozen=True)
class Ending:
    time: float
    exit_code: int | None  # minus the signal's number if one ended it; None if nobody saw it
    stopped: bool
    # Why it has not succeeded although no exit status says so.
    failure_reason: Literal["failed-trial", "refused", "handed-off"] | None = None
    was_disk_full: bool = False


@dataclass(frozen=True)
class State:
    supervisor: ProcessId  # the launching process, until the supervisor takes over
    trainer: ProcessId | None = None
    ending: Ending | None = None
    is_queued: bool = False
    gpus: tuple[int, ...] | None = None  # which the queue gave it
    started: float | None = None

    def save(self, folder: Path) -> None:
        record = asdict(self)
        if ending := record["ending"]:
            ending["flaw"] = ending.pop("failure_reason")
        write_record(folder / STATE_FILE, record)

    @staticmethod
    def load(folder: Path) -> State:
        """A value of the wrong type fails here, where it spoils only its own run."""
        record = read_record(f"{folder}/{STATE_FILE}")
        trainer, ending, gpus = record["trainer"], record["ending"], record.get("gpus")
        return State(
            ProcessId(**record["supervisor"]),
            ProcessId(**trainer) if trainer else None,
            _ending(**ending) if ending else None,
            bool(record.get("is_queued")),
            None if gpus is None else tuple(map(int, gpus)),
            record.get("started") and float(record["started"]),
        )


def _ending(
    time: float, exit_code: int | None, stopped: bool, flaw: Any = None, **more: Any
) -> Ending:
    return Ending(float(time), None if exit_code is None else int(exit_code), stopped, flaw, **more)


def current_state(folder: Path, host: Host | None, created: float) -> tuple[State, Status, bool]:
    """Also returns whether the run is this host's. Only its own host can find it lost."""
    state, is_foreign = State.load(folder), host is not None and host != this_host()
    while not state.ending:
        status = "queued" if state.is_queued else "running"
        if state.supervisor.is_alive() or (state.trainer and state.trainer.is_alive()):
            return state, status, True
        if not is_foreign and state.is_queued and state.supervisor.is_of_this_boot():
            return state, status, True  # a keeper that was killed is replaced
        # The first release recorded no host. But no earlier boot of this one made so new a run.
        is_too_new = not host and not state.supervisor.is_of_this_boot() and created > boot_time()
        is_marked = is_foreign and (host_folder(host) / LIVE_FOLDER / folder.name).exists()
        # Only the lock shows a supervisor in a container of this host.
        is_elsewhere = is_marked or is_too_new or has_supervisor(folder)
        # It may have written a newer record since this one was read.
        state, previous = State.load(folder), state
        if state == previous:
            return (state, status, False) if is_elsewhere else (state, "lost", not is_foreign)
    return state, _status_of(state.ending), not is_foreign


def has_supervisor(folder: Path) -> bool:
    """Returns whether one holds the run's lock, on whichever host."""
    with suppress(OSError, ImportError), (folder / SUPERVISOR_LOG).open("rb") as file:
        import fcntl  # not on Windows, where runs are only listed

        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def _status_of(ending: Ending) -> Status:
    if ending.stopped:
        return "stopped"
    if ending.failure_reason == "handed-off":
        return "lost"  # nobody saw how the work ended
    if ending.failure_reason or ending.exit_code:
        return "failed"
    return "lost" if ending.exit_code is None else "succeeded"
