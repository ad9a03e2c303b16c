"""run.json: what was started, and why."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from ...triage.errors import UserError
from ...triage.findings import Finding
from ..settings import Settings, from_record, to_record
from ..storage import read_record, write_record
from .state import LOG_FILE, State, Status, current_state

RUN_FILE = "run.json"

FixOutcome = Literal["pending", "worked", "same-failure", "other-failure", "undecided"]


@dataclass(frozen=True)
class AppliedFix:
    title: str
    failure: str  # the title of the finding that it is meant to mend
    before: Mapping[str, str | None]
    after: Mapping[str, str | None]


@dataclass(frozen=True)
class Care:
    """How a run is to be started and looked after."""

    is_queued: bool = False
    gpu_count: int | None = None  # None where neither the user nor the settings say
    is_forced: bool = False  # it starts in spite of errors
    sweep: str | None = None
    retries: int = 0  # that are left
    tried: Sequence[Mapping[str, str | None]] = ()  # what earlier attempts changed
    stall_minutes: float | None = None  # after which it is stopped


@dataclass(frozen=True)
class MetricPlaces:
    """Says where a run may write metrics, besides its output folder."""

    folders: tuple[str, ...]
    files: tuple[str, ...]


@dataclass(frozen=True)
class Run:
    """A run as its folder stood when it was read."""

    folder: Path
    name: str
    created: float
    settings: Settings  # with placeholders for secrets
    added_env: Mapping[str, str]
    parent: str | None
    fix: AppliedFix | None
    state: State
    status: Status
    output: str | None = None  # the folder that it writes checkpoints to
    start: str = ""  # says whether it starts fresh or resumes
    resumes: bool = False
    note: str = ""
    care: Care = field(default_factory=Care)
    metric_places: MetricPlaces | None = None

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def log(self) -> Path:
        return self.folder / LOG_FILE

    @property
    def is_live(self) -> bool:
        return self.status in {"queued", "running"}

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
        plain = ("name", "created", "added_env", "parent", "output", "start", "resumes", "note")
        fields = {name: getattr(self, name) for name in plain}
        fields |= {
            "settings": to_record(self.settings),
            "fix": self.fix and asdict(self.fix),
            "care": asdict(self.care),
            "metric_places": self.metric_places and asdict(self.metric_places),
        }
        write_record(folder / RUN_FILE, fields)
        self.state.save(folder)

    def amend(self, **fields: Any) -> Run:
        try:
            write_record(self.folder / RUN_FILE, read_record(self.folder / RUN_FILE) | fields)
            os.utime(self.folder.parent)  # tells listings to look at ended runs again
        except OSError as error:
            raise UserError(f"Cannot write in {self.folder}: {error.strerror}.") from None
        return Run.load(self.folder)

    @staticmethod
    def load(folder: Path) -> Run:
        record = read_record(f"{folder}/{RUN_FILE}")
        try:
            care, places = record.get("care", {}), record.get("metric_places")
            return Run(
                folder,
                str(record["name"]),
                float(record["created"]),
                from_record(record["settings"]),
                dict(record["added_env"]),
                record["parent"],
                AppliedFix(**record["fix"]) if record["fix"] else None,
                *current_state(folder),
                record.get("output") and str(record["output"]),
                str(record.get("start", "")),
                bool(record.get("resumes")),
                str(record.get("note", "")),
                Care(**care | {"tried": tuple(care.get("tried", ()))}),
                MetricPlaces(tuple(places["folders"]), tuple(places["files"])) if places else None,
            )
        except (KeyError, TypeError, ValueError, AttributeError):
            raise UserError(f"The records in {folder} are damaged.") from None


def fix_outcome(run: Run, findings: tuple[Finding, ...]) -> FixOutcome | None:
    """For a run that a fix started: what became of the failure that it was meant to mend."""
    if run.fix is None:
        return None
    if run.status == "failed":
        is_same = any(finding.title == run.fix.failure for finding in findings)
        return "same-failure" if is_same else "other-failure"
    outcomes: dict[str, FixOutcome] = {
        "queued": "pending",
        "running": "pending",
        "succeeded": "worked",
    }
    return outcomes.get(run.status, "undecided")
