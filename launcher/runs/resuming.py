"""A run's newest complete checkpoint, and the changes that make its framework go on from it."""

import os
import time
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

import psutil

from ...triage.checkpoints.inspection import Step, inspect, step_number
from ...triage.errors import UserError
from ...triage.findings import Finding, Fix
from ...triage.numbers import count
from ..checking.judge import Judge
from ..checkpoints.sources import habits, is_output_shared, resume_source
from ..fixes import described
from ..frameworks import framework_of
from ..small_files import exists
from .processes import members
from .record import Run

_DEEPEST = 2  # ms-swift and Tune put a folder of their own between the output and its steps
_JUST_WRITTEN_SECONDS = 3
_MOST_FILES = 2000
_SAVED_ENDINGS = (".pt", ".pth", ".bin", ".safetensors", ".distcp", ".ckpt", ".pkl")


def step_folders(run: Run) -> list[Path]:
    """The highest step first. In a folder that runs share, only those from this one's time."""
    config = Judge("command").config(run.settings)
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
        with suppress(UserError):
            if folder not in steps:
                steps |= {step.path: step for step in inspect(folder.parent).steps}
            if folder in steps and not steps[folder].flaw:
                return steps[folder]
    return None


def is_saving(run: Run) -> bool:
    for process in members(run.folder, run.state.supervisor, [run.state.trainer]):
        with suppress(psutil.Error):
            files = psutil.Process(process.pid).open_files()
            if any(file.path.endswith(_SAVED_ENDINGS) and file.mode != "r" for file in files):
                return True
    with suppress(OSError):
        for folder in step_folders(run)[:1]:
            newest = max(
                os.lstat(path).st_mtime
                for path in (folder, *islice(folder.rglob("*"), _MOST_FILES))
            )
            return time.time() - newest < _JUST_WRITTEN_SECONDS
    return False


def resume_changes(run: Run, step: Step) -> dict[str, str | None]:
    config, command = Judge("options").config(run.settings), run.settings.command
    table, source = habits(config), resume_source(config)
    if source and source.path == step.path:
        return {}
    path = framework_of(command).syntax(command).quote(str(step.path))
    if "resume" in config.roles:
        return {**table.get("named_if", {}), config.roles["resume"]: path}
    if "automatic_if" in table:
        return dict(table["automatic_if"])
    known = (
        name
        for name in config.schema.fields
        if name.replace("-", "_") in {"resume_from_checkpoint", "resume_from", "resume"}
    )
    is_trainers = exists(step.path / "trainer_state.json")
    if option := (source and source.option) or next(
        known, "resume_from_checkpoint" if is_trainers else None
    ):
        return {option: path}
    raise UserError(
        f"{step.path} is complete, but which option resumes this program from it is not known. "
        "Clone the run, and add that option."
    )


def about_resuming(step: Step, last_step: int | None) -> str:
    # Tune numbers its checkpoints, and not their steps.
    is_counted = (
        last_step is not None
        and last_step >= step.number
        and not step.path.name.startswith("checkpoint_0")
    )
    lost = (
        f", so {count((last_step or 0) - step.number, 'step')} "
        f"{'is' if last_step == step.number + 1 else 'are'} lost"
        if is_counted
        else ""
    )
    return f"It resumes from {step.path.name}{lost}."


def with_resuming(
    findings: tuple[Finding, ...], run: Run, last_step: int | None
) -> tuple[Finding, ...]:
    """Each fix goes on from the newest checkpoint, unless it changes what that depends on."""
    if all(fix.safety == "manual" for item in findings for fix in item.fixes):
        return findings
    step, changes = newest_checkpoint(run), None
    with suppress(UserError):
        changes = step and resume_changes(run, step)
    roles = Judge("command").config(run.settings).roles
    binding = {
        roles.get(role) for role in ("model", "gpu_count", "node_count", "lora_rank", "resume")
    }

    def resumed(fix: Fix) -> Fix:
        if fix.safety == "manual" or binding & fix.changes.keys():
            return fix
        if not step or changes is None:
            lost = (
                f"It starts afresh, so all {count(last_step, 'step')} are lost."
                if last_step
                else ""
            )
            return replace(fix, detail=f"{fix.detail} {lost}".strip())
        fix = replace(
            fix,
            changes={**fix.changes, **changes},
            detail=f"{fix.detail} {about_resuming(step, last_step)}".strip(),
        )
        return described(fix, run.settings)

    return tuple(
        item if item.kind == "checkpoint" else replace(item, fixes=tuple(map(resumed, item.fixes)))
        for item in findings
    )
