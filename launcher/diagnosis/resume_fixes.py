"""Makes each fix of a failed run go on from its newest checkpoint."""

from contextlib import suppress
from dataclasses import replace

from ...triage.checkpoints.inspection import Step
from ...triage.core.errors import UserError
from ...triage.core.findings import Finding, Fix
from ...triage.core.numbers import count
from ...triage.core.roles import Role
from ..frameworks.fixes import with_before_values
from ..monitoring.metrics.progress import latest_step
from ..monitoring.saved_steps import newest_checkpoint
from ..options.config import Config
from ..outputs.checkpoints import resume_changes
from ..runs.record import Run

# A checkpoint does not fit a run in which one of these differs.
_BINDING = (Role.MODEL, Role.GPU_COUNT, Role.NODE_COUNT, Role.LORA_RANK, Role.RESUME)


def with_resuming(findings: tuple[Finding, ...], run: Run, config: Config) -> tuple[Finding, ...]:
    """Adds the resume to each fix, unless the fix changes what the checkpoint depends on."""
    if all(fix.safety == "manual" for item in findings for fix in item.fixes):
        return findings
    step, last_step, changes = newest_checkpoint(run), latest_step(run), None
    with suppress(UserError):  # the fix then says that it starts from scratch
        changes = step and resume_changes(config, step.path)
    binding = set(map(config.name, _BINDING))

    def resumed(fix: Fix) -> Fix:
        if fix.safety == "manual" or binding & {*fix.changes, *fix.env}:
            return fix
        if not step or changes is None:
            lost = (
                f"It starts from scratch, so all {count(last_step, 'step')} are lost."
                if last_step
                else ""
            )
            return replace(fix, detail=f"{fix.detail} {lost}".strip())
        detail = f"{fix.detail} {_about_resuming(step, last_step)}".strip()
        return with_before_values(
            replace(fix, changes={**fix.changes, **changes}, detail=detail), config
        )

    return tuple(
        item if item.kind == "checkpoint" else replace(item, fixes=tuple(map(resumed, item.fixes)))
        for item in findings
    )


def _about_resuming(step: Step, last_step: int | None) -> str:
    # Tune numbers its checkpoints, and not their steps.
    if last_step is None or last_step < step.number or step.path.name.startswith("checkpoint_0"):
        return f"It resumes from {step.path.name}."
    lost = last_step - step.number
    verb = "is" if lost == 1 else "are"
    return f"It resumes from {step.path.name}, so {count(lost, 'step')} {verb} lost."
