"""Reads one run's state, metrics and findings on a thread, and reports them."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from ....launcher.metrics.collecting import Collector, Metrics
from ....launcher.metrics.health import Alert, alerts
from ....launcher.metrics.progress import Progress, progress_of
from ....launcher.metrics.readings import Readings
from ....launcher.runs.conditions import LEFTOVERS
from ....launcher.runs.diagnosing import diagnose_run
from ....launcher.runs.queue import Queue
from ....launcher.runs.record import Run
from ....launcher.runs.resuming import step_folders
from ....triage.errors import UserError
from ....triage.findings import Finding
from ..background import Courier
from .log_feed import LogFeed

_QUICKEST_SECONDS = 0.25
_SELDOM_SECONDS = 5
_LEFTOVERS_SECONDS = 3
_YOUNG_SECONDS = 30


class Moment(NamedTuple):
    time: float
    tone: Literal["good", "warning", "bad"]
    text: str


@dataclass(frozen=True)
class News:
    run: Run
    progress: Progress | None
    waiting: str
    metrics: Metrics
    readings: Readings
    findings: tuple[Finding, ...]
    marks: list[tuple[int, Literal["warning", "bad"]]]  # in the log
    moments: list[Moment]
    can_resume: bool


class RunFeed:
    def __init__(
        self,
        run: Run,
        log: LogFeed,
        courier: Courier,
        on_news: Callable[[News], None],
        on_error: Callable[[Exception], None],
    ) -> None:
        self._run, self._log = run, log
        self._courier, self._on_news, self._on_error = courier, on_news, on_error
        self._is_closed = False
        self._diagnosis: tuple[Finding, ...] = ()
        self._diagnosed: tuple[str, float] = ("", 0)
        self._alerts: list[Alert] = []
        self._saves: list[Moment] = []
        self._progress: Progress | None = None
        self._can_resume = False
        self._looked, self._size, self._stamped = 0.0, -1, 0
        threading.Thread(target=self._follow, daemon=True).start()

    def close(self) -> None:
        self._is_closed = True

    def _follow(self) -> None:
        try:
            collector = Collector(self._run.log, self._run)
            while not self._is_closed:
                self._log.changed.clear()
                started, self._stamped = time.thread_time(), self._stamp()
                self._courier.post(partial(self._deliver, self._read(collector)))
                time.sleep(min(2, max(_QUICKEST_SECONDS, 3 * (time.thread_time() - started))))
                self._wait_for_news()
        except Exception as error:
            self._courier.post(partial(self._fail, error))

    def _wait_for_news(self) -> None:
        """A sample alone is no reason to look again, once the first have been drawn."""
        deadline = time.monotonic() + _SELDOM_SECONDS
        while self._log.changed.wait(max(0, deadline - time.monotonic())) and not self._is_closed:
            self._log.changed.clear()
            is_young = time.time() - self._run.created < _YOUNG_SECONDS
            if is_young or self._log.log.size != self._size or self._stamp() != self._stamped:
                return

    def _stamp(self) -> int:
        """It changes with any record of the run."""
        with suppress(OSError):
            return self._run.folder.stat().st_mtime_ns
        return 0

    def _read(self, collector: Collector) -> News:
        run = Run.load(self._run.folder)  # first, so that an ended run's log is read to its end
        now, log = time.monotonic(), self._log.log
        metrics, readings = collector.read(run)
        has_changed = run.status != self._diagnosed[0]
        is_passing = run.is_live or any(item.id == LEFTOVERS for item in self._diagnosis)
        if has_changed or (is_passing and now - self._diagnosed[1] > _LEFTOVERS_SECONDS):
            self._diagnosis, self._diagnosed = diagnose_run(run), (run.status, now)
        if has_changed or log.size != self._size:
            self._size, self._progress = log.size, progress_of(run)
        if has_changed or (run.is_live and now - self._looked > _SELDOM_SECONDS):
            folders: list[Path] = []
            with suppress(OSError):
                folders = step_folders(run)
            self._looked, self._saves = now, _saves(run, folders)
            self._alerts = alerts(metrics, readings, log.evidence_at)
            if run.status in {"failed", "stopped", "lost"}:
                self._can_resume = run.state.is_queued or bool(folders)
        findings = (*self._diagnosis, *(alert.finding for alert in self._alerts))
        marks: list[tuple[int, Literal["warning", "bad"]]] = [
            (log.offset_of(item.evidence.line), "bad" if item.severity == "error" else "warning")
            for item in findings
            if item.evidence and not item.evidence.file
        ]
        moments = [
            *self._saves,
            *(Moment(alert.time, "warning", alert.finding.title) for alert in self._alerts),
        ]
        if run.status == "failed" and findings and len(readings.times):
            place = marks[0][0] if findings[0].evidence and marks else log.size
            moments.append(
                Moment(float(readings.times_at(np.array([place]))[0]), "bad", findings[0].title)
            )
        waiting = Queue.load().why_waiting(run.id) if run.status == "queued" else ""
        return News(
            run,
            self._progress,
            waiting,
            metrics,
            readings,
            findings,
            marks,
            moments,
            self._can_resume,
        )

    def _deliver(self, news: News) -> None:
        if not self._is_closed:
            self._on_news(news)

    def _fail(self, error: Exception) -> None:
        if not isinstance(error, UserError):
            raise error
        if not self._is_closed:
            self._on_error(error)


def _saves(run: Run, folders: list[Path]) -> list[Moment]:
    end = run.state.ending.time + 1 if run.state.ending else time.time() + 1
    with suppress(OSError):
        moments = (Moment(path.stat().st_mtime, "good", f"saved {path.name}") for path in folders)
        return [moment for moment in moments if run.started <= moment.time <= end]
    return []
