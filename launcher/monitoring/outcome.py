"""Words a run's status for people, who are told more than the JSON's `status` says."""

from ..runs.record import Run
from .handed_off import was_handed_off


def outcome(run: Run) -> str:
    if was_handed_off(run):
        return "handed off"
    return "finished with problems" if run.has_finished_with_problems else run.status
