"""Reads and writes what became of a run's companions, and of its set-up snippet's jobs."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from ...triage.core.errors import UserError
from ..host.app_log import logged
from ..host.storage import read_record, write_record

_COMPANIONS_FILE = "companions.json"
_JOBS_FILE = "setup-jobs.json"

# `taken` says that something else passed its readiness check, so that it was never started.
Phase = Literal["waiting", "starting", "ready", "ended", "died", "timed-out", "taken"]
FAILED_PHASES: tuple[Phase, ...] = ("died", "timed-out", "taken")


@dataclass(frozen=True)
class CompanionState:
    name: str
    is_optional: bool = False
    phase: Phase = "waiting"
    time: float | None = None  # of entering that phase
    port: int | None = None  # of its readiness check
    was_ready: bool = False
    exit_code: int | None = None  # where it died; minus the signal's number if one ended it
    last_answer: str = ""  # to a readiness check that it did not pass
    log_bytes: int | None = None  # what follows in its log came from being ended
    outlived_the_trainer: bool = False  # it died just after the trainer had failed
    ended_the_run: bool = False


@dataclass(frozen=True)
class EndedJob:
    """Describes a background job of the set-up snippet that ended before the trainer did."""

    command: str
    exit_code: int  # as bash gives it
    time: float


def companion_log(folder: Path, name: str) -> Path:
    return folder / f"companion-{name}.log"


def companion_states(folder: Path) -> list[CompanionState]:
    with suppress(UserError, KeyError, TypeError):
        rows = read_record(folder / _COMPANIONS_FILE)["companions"]
        return [CompanionState(**row) for row in rows]
    return []


def was_ended_by_a_companion(folder: Path) -> bool:
    return any(state.ended_the_run for state in companion_states(folder))


def save_companion_states(folder: Path, states: Iterable[CompanionState]) -> None:
    with logged(f"record the companions of {folder.name}", OSError):
        write_record(folder / _COMPANIONS_FILE, {"companions": list(map(asdict, states))})


def ended_jobs(folder: Path) -> list[EndedJob]:
    with suppress(UserError, KeyError, TypeError):
        return [EndedJob(**row) for row in read_record(folder / _JOBS_FILE)["jobs"]]
    return []


def background_endings(folder: Path) -> int:
    """Returns how many companions and jobs have ended, where the run may go on without them."""
    failed = [state for state in companion_states(folder) if state.phase in FAILED_PHASES]
    return sum(state.is_optional for state in failed) + len(ended_jobs(folder))


def add_ended_job(folder: Path, job: EndedJob) -> None:
    with logged(f"record a background job of {folder.name}", OSError):
        write_record(folder / _JOBS_FILE, {"jobs": list(map(asdict, [*ended_jobs(folder), job]))})
