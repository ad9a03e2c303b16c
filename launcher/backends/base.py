"""Defines what a backend provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from ...triage.core.findings import Finding
from ..runs.record import Run
from ..settings import Settings


@dataclass
class LaunchSpec:
    """Tells a supervisor what to start. It holds secrets, so it only ever goes through a pipe."""

    env: dict[str, str]
    program: str = ""  # empty where the trainer is running already
    command: Sequence[str] = ()
    folder: str = ""
    secrets: dict[str, str] = field(default_factory=dict[str, str])  # for a retry
    expects_gpus: bool = False  # so that it waits for a driver that has gone


class Backend(ABC):
    # The run uses this machine's GPUs, files and processes, so they are checked, queued and read.
    is_local: ClassVar[bool]
    # The supervised process only stands in for a job, which outlives it and a reboot.
    has_relay: ClassVar[bool]

    @abstractmethod
    def claims(self, settings: Settings) -> bool:
        """Returns whether the settings ask for this backend. The first that claims them is used."""

    @abstractmethod
    def prepare(self, settings: Settings) -> Settings:
        """Returns the settings to record, or raises a UserError if the run cannot start."""

    @abstractmethod
    def launch_spec(self, run: Run, settings: Settings) -> LaunchSpec:
        """Returns the process to supervise. `settings` are the run's, with their secrets."""

    def added_env(self, settings: Settings) -> dict[str, str]:
        """Returns the variables to set for a new run, and makes any folder that they name."""
        return {}

    def findings(self, run: Run) -> list[Finding]:
        """Returns what only the backend knows about a run."""
        return []
