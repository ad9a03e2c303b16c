"""Finds the checkpoints that a run has saved."""

import time
from contextlib import suppress
from pathlib import Path

from ...triage.checkpoints.inspection import Step, inspect, step_number
from ...triage.core.errors import UserError
from ..frameworks.resolver import resolve
from ..host.app_log import logged
from ..outputs.checkpoints import is_output_shared, resume_source
from ..runs.record import Run

_DEEPEST = 2  # ms-swift and Tune put a folder of their own between the output and its steps


def step_folders(run: Run) -> list[Path]:
    """Returns the highest step first. In a folder that runs share, only this run's time counts."""
    config = resolve(run.settings, "files")
    ending = run.state.ending.time if run.state.ending else time.time()
    found: dict[Path, int] = {}
    with suppress(OSError):
        for depth in range(_DEEPEST if run.output else 0):
            for path in Path(run.output or "").glob("*/" * (depth + 1)):
                number = step_number(path)
                is_own = (
                    not is_output_shared(config)
                    or run.started - 1 <= path.stat().st_mtime <= ending + 1
                )
                if number is not None and is_own and path.parent not in found:
                    found[path] = number
    if (source := resume_source(config)) and (number := step_number(source.path)) is not None:
        found.setdefault(source.path, number)
    return sorted(found, key=found.__getitem__, reverse=True)


def newest_checkpoint(run: Run) -> Step | None:
    """Each is judged beside its neighbours, which show what a complete one holds."""
    steps: dict[Path, Step] = {}
    for folder in step_folders(run):
        with logged(f"inspect {folder}", UserError):
            if folder not in steps:
                steps |= {step.path: step for step in inspect(folder.parent).steps}
            if folder in steps and not steps[folder].problem:
                return steps[folder]
    return None
