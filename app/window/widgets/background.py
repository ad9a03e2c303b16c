"""Runs slow work on a thread, with its result handed back to the UI thread."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from PySide6.QtCore import QObject, Qt, Signal

from ....triage.core.errors import UserError

Result = TypeVar("Result")
Action = Callable[[], object]


class UiDispatcher(QObject):
    """Runs, on the UI thread, what any thread posts."""

    _posted = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._posted.connect(self._perform, Qt.ConnectionType.QueuedConnection)

    def post(self, action: Action) -> None:
        with suppress(RuntimeError):  # the window has been closed
            self._posted.emit(action)

    def _perform(self, action: Action) -> None:
        action()


class Background(UiDispatcher):
    """Runs one job at a time. A newer job replaces one that waits, and outdates one that runs."""

    def __init__(self, parent: QObject, *, must_finish: bool = False) -> None:
        """A job that must finish changes runs, and outlasts the window."""
        super().__init__(parent)
        self._must_finish = must_finish
        self.is_busy = False
        self._waiting: Callable[[], Action] | None = None
        self._generation = 0

    def run(
        self,
        work: Callable[[], Result],
        done: Callable[[Result], object],
        failed: Callable[[UserError], object] | None = None,
    ) -> None:
        def attempt() -> Action:
            try:
                return partial(done, work())
            except UserError as error:
                return partial(failed or _raise, error)
            except Exception as error:
                return partial(_raise, error)

        self.cancel()
        self._waiting = attempt
        self._start_next()

    def next_job_is_wanted(self) -> Callable[[], bool]:
        """Returns a test for the job about to be run, which holds until that is cancelled or
        replaced.
        """
        generation = self._generation + 1
        return lambda: self._generation == generation

    def cancel(self) -> None:
        self._generation += 1
        self._waiting = None

    def _start_next(self) -> None:
        if self.is_busy or not self._waiting:
            return
        attempt, generation = self._waiting, self._generation
        self.is_busy, self._waiting = True, None

        def work() -> None:
            self.post(partial(self._finish, generation, attempt()))

        threading.Thread(target=work, daemon=not self._must_finish).start()

    def _finish(self, generation: int, deliver: Action) -> None:
        self.is_busy = False
        self._start_next()
        if generation == self._generation:
            deliver()


def finish_jobs() -> None:
    """Waits for the jobs that must finish. Once Python is exiting, they could start no threads."""
    for thread in threading.enumerate():
        if not thread.daemon and thread is not threading.current_thread():
            thread.join()


def _raise(error: Exception) -> None:
    raise error
