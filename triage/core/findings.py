"""Defines findings and fixes: what checks and diagnoses both produce."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from .crash_values import FrameValues

Kind = Literal[
    "unsafe-pickle",
    "parallel-divisibility",
    "empty-reduction",
    "batch-size",
    "sequence-length",
    "gpu-memory",
    "host-memory",
    "disk",
    "resources",
    "communication",
    "cuda-runtime",
    "dependency",
    "config",
    "checkpoint",
    "data",
    "numerics",
    "access",
    "user-code",
    "interrupted",
    "stall",
    "training-health",
    "incomplete",
    "unknown",
]
Severity = Literal["error", "warning", "info"]
Safety = Literal["safe", "changes-training", "needs-trust", "manual"]

Source = Literal[
    "check", "signature", "inference", "hub-list", "checkpoint", "run", "health", "dry-run", "model"
]
Value = str | int | float
# From the newest checkpoint; from one before that which failed to load; from scratch.
ResumeFrom = Literal["newest", "earlier", "never"]

EVIDENCE_LIMIT = 600
DELETES_CHECKPOINTS = "The trainer then deletes older checkpoints, and they cannot be restored."


@dataclass(frozen=True)
class Evidence:
    line: int  # from 1, in the original log
    text: str
    worker: str | None = None
    file: str | None = None  # where the log is one of several


@dataclass(frozen=True)
class RaisingSource:
    """Holds the code around the statement that raised, as it was read from its file."""

    path: str
    line: int
    function: str
    first_line: int  # of `text`
    text: str
    condition: str = ""  # what had to be true for the program to go on
    comment: str = ""


@dataclass(frozen=True)
class Fix:
    """Holds a change to the settings. In `changes`, None removes an option."""

    title: str
    detail: str
    safety: Safety
    changes: Mapping[str, str | None] = field(default_factory=dict[str, str | None])
    env: Mapping[str, str] = field(default_factory=dict[str, str])
    before: Mapping[str, str | None] = field(default_factory=dict[str, str | None])
    command: tuple[str, ...] | None = None
    remaining: tuple[Finding, ...] = ()
    patch: str | None = None  # the same change to the user's script or config file
    deletes_checkpoints: bool = False  # such a fix is never safe
    packages: tuple[str, ...] = ()  # requirements, to install into an overlay
    in_files: frozenset[str] = frozenset()  # changes that an argument cannot make in a file's stead
    script_command: tuple[str, ...] | None = None  # for a script that is run as it is
    resume: ResumeFrom | None = None  # what it asks for; the run's diagnosis adds the changes
    only_resumes: bool = False  # from a checkpoint that is there, with nothing else changed
    only_debugs: bool = False  # it makes the next failure say more, and fixes nothing


@dataclass(frozen=True)
class Finding:
    """Explanations and details are plain text, with `code spans` and fenced code blocks."""

    id: str
    kind: Kind
    severity: Severity
    title: str
    explanation: str
    evidence: Evidence | None = None
    fixes: tuple[Fix, ...] = ()
    follow_ups: tuple[Evidence, ...] = ()
    options: tuple[str, ...] = ()  # the settings that it is about
    source: Source = "check"  # what made it
    values: Mapping[str, Value] = field(default_factory=dict[str, Value])  # what that captured
    crash_values: tuple[FrameValues, ...] = ()  # innermost last
    raising_source: RaisingSource | None = None
    versions: Mapping[str, str] = field(default_factory=dict[str, str])  # those that it is about

    @property
    def identity(self) -> object:
        """Returns what tells it from other findings, whatever its wording and its fixes."""
        return self.id, self.severity, self.options, self.evidence, self.values


def with_source(findings: Iterable[Finding], source: Source) -> tuple[Finding, ...]:
    return tuple(replace(finding, source=source) for finding in findings)


def errors_in(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity == "error"]


def has_error(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)
