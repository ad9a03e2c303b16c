"""Chooses how to try a failed run again, unattended."""

from collections.abc import Iterator
from dataclasses import replace

from ...triage.core.findings import Finding, Fix
from ..frameworks.resolver import resolve
from ..monitoring.saved_steps import newest_checkpoint
from ..outputs.checkpoints import resume_options
from ..runs.record import Run
from .fix import fix_launch, needs_consent
from .request import Launch


def retry_launches(run: Run, cause: Finding) -> Iterator[Launch]:
    """Yields a launch on the same GPUs for each safe fix that no earlier attempt tried."""
    step = newest_checkpoint(run)
    if run.status == "lost" and not step:
        return  # it may have finished, and starting from scratch would overwrite its results
    for fix in cause.fixes:
        # A plain resume is worth another try whenever the run has got further.
        attempt = _own_changes(fix, run) or {"resume": step and str(step.number)}
        if not needs_consent(fix) and not fix.only_debugs and attempt not in run.policy.tried:
            request = fix_launch(run, cause, fix)
            policy = replace(
                run.policy,
                is_queued=False,
                is_forced=False,
                retries=run.policy.retries - 1,
                tried=(*run.policy.tried, attempt),
            )
            yield replace(request, settings=replace(request.settings, gpus=run.gpus), policy=policy)


def _own_changes(fix: Fix, run: Run) -> dict[str, str | None]:
    """Returns the changes without those that resume, which differ from attempt to attempt."""
    resuming = {name.replace("-", "_") for name in resume_options(resolve(run.settings))}
    changes = {**fix.changes, **fix.env}
    return {
        name: text
        for name, text in changes.items()
        if name.lstrip("+").replace("-", "_") not in resuming
    }
