"""Goes on with a run that has ended."""

from ...triage.core.errors import UserError
from ..frameworks.editing import with_changes
from ..frameworks.resolver import resolve
from ..monitoring.saved_steps import newest_checkpoint
from ..outputs.checkpoints import resume_changes
from ..runs.record import Run
from .request import Launch, child_launch


def resume_launch(run: Run) -> Launch:
    """Returns a launch from the newest complete checkpoint, or raises a UserError."""
    if run.is_live:
        raise UserError(f"{run.name} is {run.status}, so there is nothing to resume.")
    settings = run.settings
    if step := newest_checkpoint(run):
        changes = resume_changes(resolve(settings), step.path)
        settings = with_changes(settings, changes).settings
    elif not run.state.is_queued:  # one that never started is just queued again
        where = (
            f"{run.output} holds no complete one"
            if run.output
            else "its output folder is not known"
        )
        raise UserError(
            f"{run.name} has no checkpoint to resume from: {where}. Clone it to start from scratch."
        )
    return child_launch(run, settings, "resumed")
