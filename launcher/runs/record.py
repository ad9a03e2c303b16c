"""Reads and writes run.json, which says what was started, and why."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ...triage.core.errors import UserError
from ..host.machine import Host
from ..host.storage import file_lock, read_record, write_record
from ..settings import Settings, from_record, to_record
from .problems import Problem, problems_in
from .state import LOG_FILE, State, Status, current_state

RUN_FILE = "run.json"


@dataclass(frozen=True)
class AppliedFix:
    title: str
    failure: str  # the title of the finding that it is meant to fix
    before: Mapping[str, str | None]
    after: Mapping[str, str | None]


@dataclass(frozen=True)
class RunPolicy:
    """Says how a run is to be started and looked after."""

    is_queued: bool = False
    gpu_count: int | None = None  # None where neither the user nor the settings say
    is_forced: bool = False  # it starts in spite of errors
    sweep: str | None = None
    retries: int = 0  # that are left
    tried: Sequence[Mapping[str, str | None]] = ()  # what earlier attempts changed
    stall_minutes: float | None = None  # after which it is stopped
    stops_on_nan: bool = False


@dataclass(frozen=True)
class MetricPlaces:
    """Says where a run may write metrics, besides its output folder."""

    folders: tuple[str, ...]
    files: tuple[str, ...]


@dataclass(frozen=True)
class Run:
    """Holds a run as its folder stood when it was read."""

    folder: Path
    name: str
    created: float
    settings: Settings  # with placeholders for secrets
    added_env: Mapping[str, str]
    parent: str | None
    fix: AppliedFix | None
    state: State
    status: Status
    is_here: bool = True  # or it belongs to another host that shares the data folder
    output: str | None = None  # the folder that it writes checkpoints to
    start: str = ""  # says whether it starts fresh or resumes
    resumes: bool = False
    note: str = ""
    policy: RunPolicy = field(default_factory=RunPolicy)
    metric_places: MetricPlaces | None = None
    fixed_finding: str | None = None  # the id of the finding that `fix` is meant to fix
    shell_gpus: str | None = None  # CUDA_VISIBLE_DEVICES of the shell that launched it
    host: Host | None = None  # which the first release did not record
    problems: tuple[Problem, ...] = ()  # of its health

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def host_name(self) -> str:
        return self.host.name if self.host else "another host"

    @property
    def log(self) -> Path:
        return self.folder / LOG_FILE

    @property
    def is_live(self) -> bool:
        return self.status in {"queued", "running"}

    @property
    def has_finished_with_problems(self) -> bool:
        return self.status == "succeeded" and bool(self.problems)

    @property
    def exit_code(self) -> int | None:
        return self.state.ending.exit_code if self.state.ending else None

    @property
    def gpus(self) -> tuple[int, ...] | None:
        return self.state.gpus or self.settings.gpus

    @property
    def started(self) -> float:
        return self.state.started or self.created

    @property
    def seconds(self) -> float | None:
        if self.state.ending and not self.state.is_queued:
            return self.state.ending.time - self.started
        return time.time() - self.started if self.status == "running" else None

    def save(self, folder: Path) -> None:
        # The first release's supervisors read newer runs too, to see which GPUs are booked. They
        # ignore a new key at the top, but refuse one inside `fix`, `care` or the state.
        plain = (
            "name",
            "created",
            "added_env",
            "parent",
            "output",
            "start",
            "resumes",
            "note",
            "fixed_finding",
            "shell_gpus",
        )
        policy = asdict(self.policy)
        fields = {name: getattr(self, name) for name in plain}
        fields |= {
            "settings": to_record(self.settings),
            "fix": self.fix and asdict(self.fix),
            "stops_on_nan": policy.pop("stops_on_nan"),
            "care": policy,
            "host": self.host and asdict(self.host),
            "metric_places": self.metric_places and asdict(self.metric_places),
        }
        write_record(folder / RUN_FILE, fields)
        self.state.save(folder)

    def amend(self, **fields: Any) -> Run:
        try:
            with file_lock(self.log):  # a task may amend it while the user does
                write_record(self.folder / RUN_FILE, read_record(self.folder / RUN_FILE) | fields)
            os.utime(self.folder.parent)  # tells listings to look at ended runs again
        except OSError as error:
            raise UserError(f"Cannot write in {self.folder}: {error.strerror}.") from None
        return Run.load(self.folder)

    @staticmethod
    def load(folder: Path) -> Run:
        record = read_record(f"{folder}/{RUN_FILE}")
        try:
            policy, places = record.get("care", {}), record.get("metric_places")
            policy |= {
                "tried": tuple(policy.get("tried", ())),
                "stops_on_nan": bool(record.get("stops_on_nan")),
            }
            host = Host(**record["host"]) if record.get("host") else None
            return Run(
                folder,
                str(record["name"]),
                float(record["created"]),
                from_record(record["settings"]),
                dict(record["added_env"]),
                record["parent"],
                AppliedFix(**record["fix"]) if record["fix"] else None,
                *current_state(folder, host, float(record["created"])),
                record.get("output") and str(record["output"]),
                str(record.get("start", "")),
                bool(record.get("resumes")),
                str(record.get("note", "")),
                RunPolicy(**policy),
                MetricPlaces(tuple(places["folders"]), tuple(places["files"])) if places else None,
                record.get("fixed_finding"),
                record.get("shell_gpus") and str(record["shell_gpus"]),
                host,
                problems_in(record),
            )
        except (KeyError, TypeError, ValueError, AttributeError):
            raise UserError(f"The records in {folder} are damaged.") from None
