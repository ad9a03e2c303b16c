"""run.json: what was started, and why."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from ...triage.errors import UserError
from ..settings import Settings, from_record, to_record
from ..storage import read_record, write_record
from .state import LOG_FILE, State, Status, current_state

RUN_FILE = "run.json"


@dataclass(frozen=True)
class AppliedFix:
    title: str
    failure: str  # the title of the finding that it is meant to mend
    before: Mapping[str, str | None]
    after: Mapping[str, str | None]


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

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def log(self) -> Path:
        return self.folder / LOG_FILE

    @property
    def exit_code(self) -> int | None:
        return self.state.ending.exit_code if self.state.ending else None

    @property
    def seconds(self) -> float | None:
        if self.state.ending:
            return self.state.ending.time - self.created
        return time.time() - self.created if self.status == "running" else None

    def save(self, folder: Path) -> None:
        fields = {
            "name": self.name,
            "created": self.created,
            "settings": to_record(self.settings),
            "added_env": self.added_env,
            "parent": self.parent,
            "fix": self.fix and asdict(self.fix),
            "output": self.output,
        }
        write_record(folder / RUN_FILE, fields)
        self.state.save(folder)

    @staticmethod
    def load(folder: Path) -> Run:
        record = read_record(folder / RUN_FILE)
        try:
            return Run(
                folder,
                str(record["name"]),
                float(record["created"]),
                from_record(record["settings"]),
                dict(record["added_env"]),
                record["parent"],
                AppliedFix(**record["fix"]) if record["fix"] else None,
                *current_state(folder),
                record.get("output"),
            )
        except (KeyError, TypeError, ValueError):
            raise UserError(f"The records in {folder} are damaged.") from None
