"""Asks about, and carries out off the UI thread, what can be done to the run on show."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QDialog, QInputDialog, QPlainTextEdit, QWidget

from .....launcher.actions.history import annotate_run, rename_run
from .....launcher.diagnosis.comparison import facts
from .....launcher.host.small_files import read_small
from .....launcher.runs.origin import DIFF_FILE
from .....launcher.runs.record import Run
from .....launcher.runs.store import RunStore
from .....launcher.supervision.saving import is_saving
from .....launcher.supervision.stacks import as_text, take_stacks
from .....launcher.supervision.stop import (
    HostSilent,
    give_up_on_host,
    stop,
    stop_after_next_checkpoint,
)
from .....triage.core.errors import UserError
from ...widgets.background import Background
from ...widgets.controls import button, column, copy_button, row
from ...widgets.prose import masked
from ...widgets.question import ask
from ...widgets.theme import monospace

Result = TypeVar("Result")


class RunActions(QObject):
    said = Signal(str, str)  # a text and its tone
    changed = Signal(object)  # a Run
    deleted = Signal(object)

    def __init__(self, page: QWidget) -> None:
        super().__init__(page)
        self._page = page
        self.stopping: set[str] = set()

    def _do(self, work: Callable[[], Result], done: Callable[[Result], object]) -> None:
        def failed(error: UserError) -> None:
            self.stopping.clear()
            self.said.emit(str(error), "bad")
            if isinstance(error, HostSilent):
                self._offer_to_give_up(error.run)

        # Its own, so that several can be under way.
        Background(self, must_finish=True).run(work, done, failed)

    def _offer_to_give_up(self, run: Run) -> None:
        give_up = partial(self._do, partial(give_up_on_host, run), self.changed.emit)
        ask(
            self._page,
            f"{run.host_name} has not stopped {run.name}.\n\nIs that host gone for good?",
            "Keep waiting",
            {"Record the run as lost": give_up},
        )

    def confirm_stop(self, run: Run) -> None:
        def confirm(is_under_way: bool) -> None:
            loss = (
                "It is saving a checkpoint now, which would be truncated."
                if is_under_way
                else "What it has learned since its last checkpoint is lost."
            )
            later = (
                {"After the next checkpoint": partial(self._stop_later, run)} if run.output else {}
            )
            ask(
                self._page,
                f"Stop {run.name}?\n\n{loss}",
                "Keep running",
                {**later, "Stop the run": partial(self.stop, run)},
            )

        if run.status == "queued":
            self.stop(run)
        else:
            self._do(partial(is_saving, run), confirm)

    def stop(self, run: Run) -> None:
        def done(stopped: Run) -> None:
            self.stopping.discard(run.id)
            self.changed.emit(stopped)

        self.stopping.add(run.id)
        self.changed.emit(run)
        self._do(partial(stop, run), done)

    def _stop_later(self, run: Run) -> None:
        self._do(
            partial(stop_after_next_checkpoint, run),
            lambda _: self.said.emit("It stops once its next checkpoint is complete.", "accent"),
        )

    def show_stacks(self, run: Run) -> None:
        self._do(
            lambda: as_text(take_stacks(run)).replace("```\n", "").replace("\n```", ""),
            partial(self._show_text, "Stacks"),
        )

    def show_origin(self, run: Run) -> None:
        def text() -> str:
            rows = [
                f"{name}: {value}"
                for name, value in (
                    facts(run) | {f"${name}": value for name, value in run.added_env.items()}
                ).items()
            ]
            return "\n".join([*rows, "", read_small(run.folder / DIFF_FILE)])

        self._do(text, partial(self._show_text, "What it was made from"))

    def _show_text(self, title: str, text: str) -> None:
        dialog = QDialog(self._page)
        dialog.setWindowTitle(f"{title} - Trainmedic")
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        box = QPlainTextEdit(masked(text), readOnly=True, tabChangesFocus=True)
        box.setFont(monospace())
        dialog.setLayout(
            column(
                box,
                row(None, copy_button("Copy", box.toPlainText), button("Close", dialog.accept)),
                margin=12,
            )
        )
        dialog.resize(820, 560)
        dialog.open()

    def rename(self, run: Run) -> None:
        self._amend(partial(rename_run, run), "The run's name:", run.name)

    def annotate(self, run: Run) -> None:
        self._amend(partial(annotate_run, run), "A note about the run:", run.note)

    def _amend(self, action: Callable[[str], Run], question: str, old: str) -> None:
        def take(text: str) -> None:
            self._do(partial(action, text.strip()), self.changed.emit)

        dialog = QInputDialog(self._page)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.setWindowTitle("Trainmedic")
        dialog.setLabelText(question)
        dialog.setTextValue(old)
        dialog.textValueSelected.connect(take)
        dialog.open()

    def confirm_delete(self, run: Run) -> None:
        delete = partial(self._do, lambda: RunStore().delete(run), lambda _: self.deleted.emit(run))
        ask(
            self._page,
            f"Delete the record and the log of {run.name}?\n\nIts checkpoints stay.",
            "Keep it",
            {"Delete the run": delete},
        )
