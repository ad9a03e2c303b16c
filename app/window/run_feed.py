"""Follows one run's folder on a thread, and reports what is new."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from ...launcher.reports import diagnose_run
from ...launcher.runs.log_file import LogFile
from ...launcher.runs.metrics import MetricReader, Step
from ...launcher.runs.record import Run
from ...launcher.runs.samples import Header, Sample, SampleReader
from ...launcher.runs.watching import FolderWatch
from ...triage.errors import UserError
from ...triage.findings import Finding
from .background import Courier

_QUICKEST_SECONDS = 0.04


@dataclass(frozen=True)
class News:
    run: Run
    log_grew: bool
    log_restarted: bool
    header: Header | None
    samples: list[Sample]
    steps: list[Step]
    findings: tuple[Finding, ...] | None  # given once for each status


class RunFeed:
    def __init__(
        self,
        run: Run,
        courier: Courier,
        on_news: Callable[[News], None],
        on_error: Callable[[Exception], None],
    ) -> None:
        self.log = LogFile(run.log)
        self._folder = run.folder
        self._samples, self._metrics = SampleReader(run.folder), MetricReader(run.log)
        self._diagnosed_status: str | None = None
        self._courier, self._on_news, self._on_error = courier, on_news, on_error
        self._is_closed = False
        threading.Thread(target=self._follow, daemon=True).start()

    def close(self) -> None:
        self._is_closed = True

    def _follow(self) -> None:
        with FolderWatch(self._folder) as watch:
            while not self._is_closed:
                try:
                    self._courier.post(partial(self._deliver, self._read()))
                except Exception as error:
                    self._courier.post(partial(self._fail, error))
                    return
                time.sleep(_QUICKEST_SECONDS)  # a burst of writes becomes one update
                watch.wait()

    def _read(self) -> News:
        run = Run.load(self._folder)  # first, so that an ended run's log is read to its end
        size, restarted = self.log.size, self.log.refresh()
        findings = None if run.status == self._diagnosed_status else diagnose_run(run)
        self._diagnosed_status = run.status
        samples, steps = self._samples.read_new(), self._metrics.read_new()
        grew = self.log.size != size
        return News(run, grew, restarted, self._samples.header, samples, steps, findings)

    def _deliver(self, news: News) -> None:
        if not self._is_closed:
            self._on_news(news)

    def _fail(self, error: Exception) -> None:
        if not isinstance(error, UserError):
            raise error
        if not self._is_closed:
            self._on_error(error)
