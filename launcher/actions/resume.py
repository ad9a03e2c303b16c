"""Goes on with a run that has ended."""

from ...triage.core.errors import UserError
from ..frameworks.editing import with_changes
from ..frameworks.resolver import resolve
from ..monitoring.handed_off import was_handed_off
from ..monitoring.saved_steps import last_good_checkpoint
from ..outputs.checkpoints import resume_changes
from ..runs.problems import divergence_of
from ..runs.record import Run
from .health import judge
from .request import Launch, child_launch


def resume_launch(run: Run) -> Launch:
    """Returns a launch from the last good checkpoint, or raises a UserError."""
    if run.is_live:
        raise UserError(f"{run.name} is {run.status}, so there is nothing to resume.")
    if was_handed_off(run):
        raise UserError(f"{run.name} was handed off, and its work may still be going on.")
    run, _ = judge(run)
    settings = run.settings
    if step := last_good_checkpoint(run):
        changes = resume_changes(resolve(settings), step.path)
        settings = with_changes(settings, changes).settings
    elif divergence_of(run.problems):
        raise UserError(
            f"{run.name} has no checkpoint from before its numbers became NaN or infinite. "
            "Clone it to start from scratch."
        )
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
