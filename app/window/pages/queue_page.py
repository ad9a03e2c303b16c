"""Shows the runs that wait, in their order."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QTimer, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from ....launcher.runs.record import Run
from ....launcher.supervision import queue
from ....launcher.supervision.start_anyway import start_anyway
from ....launcher.supervision.stop import stop, stop_sweep
from ....triage.core.numbers import count
from ..widgets.background import Background
from ..widgets.controls import Notice, button, column, frame, label, row
from ..widgets.question import ask
from ..widgets.table import Table

_REFRESH_MS = 1000


class QueuePage(QWidget):
    run_requested = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self._reader = Background(self)
        self._runs: list[Run] = []
        self._chosen: str | None = None
        self.notice, self.paused = Notice(), Notice()
        self.table = Table("The queue", ("Run", "Why it waits"))
        self.table.share_width()
        self.table.chosen.connect(self._choose)
        self.table.activated.connect(lambda: self.run_requested.emit(self._chosen))
        self._empty = label(
            "Nothing waits. On New run, Add to the queue starts a run once its GPUs are free, "
            "also with this window closed.",
            "muted",
        )
        self._why = label()  # the table has room for only a part of it
        self._cancel_sweep = button("Cancel sweep", self._confirm_cancelling)
        actions = row(
            button("Move up", partial(self._move, -1)),
            button("Move down", partial(self._move, 1)),
            button("Start anyway", self._confirm_starting),
            button("Take out of the queue", partial(self._act, stop)),
            self._cancel_sweep,
            None,
        )
        self._list = frame(column(self.table, self._why, actions, margin=10), "card")
        layout = column(
            label("Queue", "title"),
            self.notice,
            self.paused,
            self._empty,
            self._list,
            None,
            margin=16,
            spacing=10,
        )
        layout.setStretchFactor(self._list, 1)
        self.setLayout(layout)
        timer = QTimer(self, interval=_REFRESH_MS)
        timer.timeout.connect(
            lambda: self.isVisible() and not self._reader.is_busy and self._read()
        )
        timer.start()

    def showEvent(self, event: QShowEvent, /) -> None:
        self._read()

    def _read(self) -> None:
        self._reader.run(lambda: (found := queue.Queue.load(), found.runs()), self._show)

    def _show(self, result: tuple[queue.Queue, list[Run]]) -> None:
        found, self._runs = result
        self.table.show_rows([(run.name, found.why_waiting(run.id)) for run in self._runs])
        self.table.choose(
            next((at for at, run in enumerate(self._runs) if run.id == self._chosen), 0)
        )
        self._list.setVisible(bool(self._runs))
        self._empty.setVisible(not self._runs)
        reasons = [
            why
            for sweep, why in found.paused.items()
            if any(run.policy.sweep == sweep for run in self._runs)
        ]
        self.paused.say(
            f"A sweep is paused. {' '.join(reasons)}",
            "warning",
            ("Go on with it", partial(self._act, lambda _: queue.go_on())),
        )
        self.paused.setVisible(bool(reasons))

    def _choose(self, number: int) -> None:
        self._chosen = self._runs[number].id
        self._why.setText(self.table.rows[number][1])
        self._cancel_sweep.setVisible(bool(self._runs[number].policy.sweep))

    def _chosen_run(self) -> Run | None:
        return next((run for run in self._runs if run.id == self._chosen), None)

    def _confirm_starting(self) -> None:
        if run := self._chosen_run():
            text = (
                f"Start {run.name} now?\n\n{self._why.text()}\n\nIf it shares a GPU, both it and "
                "the other process may run out of memory."
            )
            start = partial(self._do, partial(start_anyway, run))
            ask(self, text, "Keep waiting", {"Start now": start})

    def _confirm_cancelling(self) -> None:
        if (run := self._chosen_run()) and (sweep := run.policy.sweep):
            waiting = sum(other.policy.sweep == sweep for other in self._runs)
            text = (
                f"Cancel the sweep {sweep}?\n\nThis takes {count(waiting, 'run')} out of the "
                "queue, and stops the sweep's runs that have started."
            )
            cancel = partial(self._do, partial(stop_sweep, sweep))
            ask(self, text, "Keep the sweep", {"Cancel the sweep": cancel})

    def _move(self, by: int) -> None:
        self._act(lambda run: queue.move(run, self._runs.index(run) + 1 + by))

    def _act(self, action: Callable[[Run], object]) -> None:
        if run := self._chosen_run():
            self._do(partial(action, run))

    def _do(self, work: Callable[[], object]) -> None:
        self.notice.hide()
        # Each has its own, so that none is dropped while a sweep takes its time to stop.
        editor = Background(self, must_finish=True)
        editor.run(work, lambda _: self._read(), self.notice.complain)
