"""Describes a launch that a user, a fix or a resume asks for."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ...triage.core.errors import UserError
from ..backends import backend_of
from ..runs.record import AppliedFix, Run, RunPolicy
from ..runs.store import RunStore
from ..settings import Settings

Grid = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Launch:
    settings: Settings
    name: str | None = None
    parent: str | None = None
    fix: AppliedFix | None = None
    policy: RunPolicy = field(default_factory=RunPolicy)
    fixed_finding: str | None = None  # the id of the finding that `fix` is meant to fix
    grid: Grid = field(default_factory=dict[str, Sequence[str]])  # values that make it a sweep
    must_install: bool = False  # its fix only installs, so what is there already will not do

    @property
    def run_count(self) -> int:
        return math.prod(map(len, self.grid.values()))

    @property
    def can_be_queued(self) -> bool:
        """Returns whether it is up to the user. A sweep always is, and a cluster has its own."""
        return not self.grid and is_local(self.settings)

    def with_policy(self, **changes: Any) -> "Launch":
        return replace(self, policy=replace(self.policy, **changes))


class PackagesNeeded(UserError):
    """Says that the launch needs an install, which only the user can approve."""

    def __init__(self, request: Launch, requirements: Sequence[str]) -> None:
        super().__init__(
            f"The run needs {', '.join(requirements)} installed into an overlay first."
        )
        self.request = request


def is_local(settings: Settings) -> bool:
    """Returns whether a run with these settings uses this machine's GPUs and processes."""
    return backend_of(settings).is_local


def child_launch(run: Run, settings: Settings, word: str) -> Launch:
    """Returns a launch that continues a run, with a name that ends in `word`."""
    stem = re.sub(r"-(?:fix|resumed)(?:-\d+)?$", "", run.name)
    policy = RunPolicy(
        run.policy.is_queued,  # a run that got its GPUs from the queue must get them again
        run.policy.gpu_count if run.policy.is_queued else None,
        retries=run.policy.retries,
        stall_minutes=run.policy.stall_minutes,
        stops_on_nan=run.policy.stops_on_nan,
    )
    return Launch(settings, RunStore().unused_name(f"{stem}-{word}"), run.id, policy=policy)
