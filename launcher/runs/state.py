"""state.json: who looks after a run, and how it ended."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from ..storage import read_record, write_record
from .processes import ProcessId

Status = Literal["queued", "running", "succeeded", "failed", "stopped", "lost"]

LOG_FILE = "output.log"
STATE_FILE = "state.json"
STOP_FILE = "stop-requested"


@dataclass(frozen=True)
class Ending:
    time: float
    exit_code: int | None  # minus the signal's number if one ended it
    stopped: bool


@dataclass(frozen=True)
class State:
    supervisor: ProcessId  # the launching process, until the supervisor takes over
    trainer: ProcessId | None = None
    ending: Ending | None = None

    def save(self, folder: Path) -> None:
        write_record(folder / STATE_FILE, asdict(self))

    @staticmethod
    def load(folder: Path) -> State:
        record = read_record(folder / STATE_FILE)
        trainer, ending = record["trainer"], record["ending"]
        return State(
            ProcessId(**record["supervisor"]),
            ProcessId(**trainer) if trainer else None,
            _ending(**ending) if ending else None,
        )


def _ending(time: float, exit_code: int | None, stopped: bool) -> Ending:
    """A value of the wrong type fails here, where it spoils only its own run."""
    return Ending(float(time), None if exit_code is None else int(exit_code), stopped)


def current_state(folder: Path) -> tuple[State, Status]:
    state = State.load(folder)
    while not state.ending:
        if state.supervisor.is_alive() or (state.trainer and state.trainer.is_alive()):
            return state, "running"
        # It may have written a newer record and exited since this one was read.
        state, previous = State.load(folder), state
        if state == previous:
            return state, "lost"
    if state.ending.stopped:
        return state, "stopped"
    return state, "succeeded" if state.ending.exit_code == 0 else "failed"
