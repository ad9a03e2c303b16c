"""Watches a live run for its supervisor, and starts the tasks that are due."""

import time

from ..host.preferences import preferences_or_defaults
from ..monitoring.stalls import StallWatch
from ..runs.record import Run
from .sampler import Sampler
from .task_client import is_notified, start_task


class Watch:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._stalls = StallWatch(run.folder, preferences_or_defaults().quiet_seconds, time.time())
        self._told: set[str] = set()
        self._gave_up = False  # it was stopped for a stall, and not by the user

    def look(self, sampler: Sampler) -> None:
        self._stalls.look(sampler.recent, time.time())
        stall, minutes = self._stalls.stall, self._run.policy.stall_minutes
        if not stall or stall.reason == "working":
            return
        due = {
            "stalled": is_notified(),
            "give-up": minutes is not None and time.time() - stall.since > 60 * minutes,
        }
        for task, is_due in due.items():
            if is_due and f"{task}{stall.since}" not in self._told:
                self._told.add(f"{task}{stall.since}")
                self._gave_up |= task == "give-up"
                start_task(task, self._run.folder)

    def needs_ended_task(self, was_stopped: bool) -> bool:
        """Returns whether the run's end calls for a retry, a pause or a notification."""
        policy = self._run.policy
        if was_stopped:
            return self._gave_up and policy.retries > 0
        return bool(policy.retries or policy.sweep or is_notified())
