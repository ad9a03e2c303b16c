"""Reads one run's state, metrics and findings on a thread, and reports them."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from .....launcher.actions.report import RunReport, RunReporter
from .....launcher.runs.record import Run
from .....triage.core.errors import UserError
from ...widgets.background import UiDispatcher
from ...widgets.log_feed import LogFeed

_QUICKEST_SECONDS = 0.25
_SELDOM_SECONDS = 5
_YOUNG_SECONDS = 30


class TimelineMark(NamedTuple):
    time: float
    tone: Literal["good", "warning", "bad"]
    text: str


@dataclass(frozen=True)
class RunSnapshot(RunReport):
    """Adds to a report the places at which the page marks its findings and checkpoints."""

    marks: list[tuple[int, Literal["warning", "bad"]]]  # in the log
    moments: list[TimelineMark]


class RunFeed:
    def __init__(
        self,
        run: Run,
        log: LogFeed,
        dispatcher: UiDispatcher,
        on_snapshot: Callable[[RunSnapshot], None],
        on_error: Callable[[Exception], None],
    ) -> None:
        self._run, self._log = run, log
        self._dispatcher, self._on_snapshot, self._on_error = dispatcher, on_snapshot, on_error
        self._is_closed = False
        self._stamped = 0
        threading.Thread(target=self._follow, daemon=True).start()

    def close(self) -> None:
        self._is_closed = True

    def _follow(self) -> None:
        try:
            reporter = RunReporter(self._run, self._log.log)
            while not self._is_closed:
                self._log.changed.clear()
                started, self._stamped = time.thread_time(), self._stamp()
                self._dispatcher.post(partial(self._deliver, self._with_marks(reporter.read())))
                time.sleep(min(2, max(_QUICKEST_SECONDS, 3 * (time.thread_time() - started))))
                self._wait_for_change(reporter.log_size)
        except Exception as error:
            self._dispatcher.post(partial(self._fail, error))

    def _wait_for_change(self, log_size: int) -> None:
        """A sample alone is not a reason to look again, once the first have been drawn."""
        deadline = time.monotonic() + _SELDOM_SECONDS
        while self._log.changed.wait(max(0, deadline - time.monotonic())) and not self._is_closed:
            self._log.changed.clear()
            is_young = time.time() - self._run.created < _YOUNG_SECONDS
            if is_young or self._log.log.size != log_size or self._stamp() != self._stamped:
                return

    def _stamp(self) -> int:
        """Returns a number that changes with any record of the run."""
        with suppress(OSError):
            return self._run.folder.stat().st_mtime_ns
        return 0

    def _with_marks(self, report: RunReport) -> RunSnapshot:
        log, findings, readings = self._log.log, report.findings, report.readings
        marks: list[tuple[int, Literal["warning", "bad"]]] = [
            (log.offset_of(item.evidence.line), "bad" if item.severity == "error" else "warning")
            for item in findings
            if item.evidence and not item.evidence.file
        ]
        moments = _saves(report.run, report.step_folders)
        moments += [
            TimelineMark(item.time, "warning", item.finding.title) for item in report.alerts
        ]
        if report.run.status == "failed" and findings and len(readings.times):
            place = marks[0][0] if findings[0].evidence and marks else log.size
            failed_at = float(readings.times_at(np.array([place]))[0])
            moments.append(TimelineMark(failed_at, "bad", findings[0].title))
        return RunSnapshot(**vars(report), marks=marks, moments=moments)

    def _deliver(self, snapshot: RunSnapshot) -> None:
        if not self._is_closed:
            self._on_snapshot(snapshot)

    def _fail(self, error: Exception) -> None:
        if not isinstance(error, UserError):
            raise error
        if not self._is_closed:
            self._on_error(error)


def _saves(run: Run, folders: Sequence[Path]) -> list[TimelineMark]:
    end = run.state.ending.time + 1 if run.state.ending else time.time() + 1
    with suppress(OSError):
        moments = (
            TimelineMark(path.stat().st_mtime, "good", f"saved {path.name}") for path in folders
        )
        return [moment for moment in moments if run.started <= moment.time <= end]
    return []
