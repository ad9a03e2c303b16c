"""Says what each companion of a run is doing, for the window, `show` and the JSON."""

from pathlib import Path
from typing import Any, NamedTuple

from ..runs.companion_states import CompanionState, companion_log, companion_states
from ..runs.record import Run
from ..settings.companion import Companion


class CompanionStatus(NamedTuple):
    companion: Companion  # with placeholders for secrets
    state: CompanionState
    status: str  # its phase, or what that means once the run has ended
    log: Path

    def json(self) -> dict[str, Any]:
        companion = self.companion
        return {
            "name": companion.name,
            "status": self.status,
            "exit_code": self.state.exit_code,
            "command": list(companion.command),
            "env": dict(companion.env),
            "gpus": companion.gpus,
            "ready": companion.ready or None,
            "port": self.state.port,
            "optional": companion.is_optional,
            "log": str(self.log),
        }


def companion_statuses(run: Run) -> list[CompanionStatus]:
    if not run.settings.companions:
        return []
    recorded = {state.name: state for state in companion_states(run.folder)}
    after_the_run = {"waiting": "not-started", "starting": "ended", "ready": "ended"}
    statuses: list[CompanionStatus] = []
    for companion in run.settings.companions:
        state = recorded.get(companion.name, CompanionState(companion.name))
        status = state.phase if run.is_live else after_the_run.get(state.phase, state.phase)
        log = companion_log(run.folder, companion.name)
        statuses.append(CompanionStatus(companion, state, status, log))
    return statuses
