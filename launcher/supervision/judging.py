"""Decides when a live run's health is judged. A task does that, since it needs much memory."""

import math
import subprocess
import time
from collections import Counter
from contextlib import suppress

from ..monitoring.log_steps import News
from ..runs.record import Run
from .task_client import start_task

_SHARE = 0.004  # of the time, for which a judge may run
_SHARE_FOR_FILES = 0.05  # where a NaN must stop the run, and may show only in a binary file
_LAST_JUDGE_SECONDS = 30


class Judging:
    def __init__(self, run: Run, least_seconds: float) -> None:
        self._run, self._least = run, least_seconds
        self._task: subprocess.Popen[bytes] | None = None
        self._began, self._took = time.monotonic(), 0.0
        self._has_news = False
        self._suspected: set[str] = set()
        self._times_suspected = Counter[str]()

    def look(self, news: News, *, has_files: bool) -> int | None:
        """Starts a judge if one is due, and returns its PID."""
        self._has_news |= news.is_progress
        self._suspected |= news.not_finite
        passed = time.monotonic() - self._began
        if self._task:
            if self._task.poll() is None:
                return None
            self._task, self._took = None, passed
        if passed < self._pause(has_files=has_files):
            return None
        self._times_suspected.update(self._suspected)
        self._began, self._has_news, self._suspected = time.monotonic(), False, set()
        self._task = start_task("judge", self._run.folder)
        return self._task.pid if self._task else None

    def _pause(self, *, has_files: bool) -> float:
        share = _SHARE_FOR_FILES if has_files and self._run.policy.stops_on_nan else _SHARE
        usual = max(self._least, self._took / share)
        if not self._suspected:
            return usual if self._has_news else math.inf
        # A NaN is looked at at once. A metric that keeps showing one is believed less each time.
        times = min(self._times_suspected[word] for word in self._suspected)
        return min(usual, self._took * (2 ** min(times, 20) - 1))

    def finish(self, *, is_judged: bool) -> None:
        """Waits for the last judgement, which goes on by itself if the log is huge."""
        if self._task and is_judged:
            self._task.kill()  # it must not store an older judgement after the last one
        if is_judged and (task := start_task("judge-last", self._run.folder)):
            with suppress(subprocess.TimeoutExpired):
                task.wait(_LAST_JUDGE_SECONDS)
