"""Asks a language model about a failure, and shows its answer as plain text."""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QCoreApplication, Signal
from PySide6.QtGui import QShowEvent, QTextCursor
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from ....launcher.diagnosis.model.endpoint import Endpoint, entered_endpoint
from ....triage.core.errors import UserError
from ...text import answer_wording
from .background import Background
from .brief_dialog import BriefDialog
from .controls import (
    Badge,
    Notice,
    button,
    column,
    copy_from,
    frame,
    label,
    replace_content,
    row,
    scrolling,
)
from .finding_card import FindingCard, FixButtons, no_buttons

if TYPE_CHECKING:
    from ....launcher.actions.ask import Question
    from ....launcher.diagnosis.model.answer import Answer
    from ....launcher.diagnosis.model.review import Review

_COPY = "Copy for a chat"
_BRIEF_HOLDS = (
    "The brief has the finding, the traceback, values, source, settings and versions, without "
    "secrets and user names."
)


class AskPanel(QWidget):
    settings_requested = Signal()
    asked = Signal()
    answer_changed = Signal(bool)  # whether it shows one

    def __init__(self, *, wide: bool) -> None:
        """`wide` puts the suggestions beside the answer."""
        super().__init__()
        self._question: Question | None = None
        self._fix_buttons: FixButtons = no_buttons
        self._answer: Answer | None = None
        self._reviewed: Review | None = None
        self._cancelled: threading.Event | None = None  # while it asks
        self._writer, self._reviewer = Background(self), Background(self)
        self._ask = button("Ask", self._prepare, "primary")
        self._set_up = button("Enter an endpoint…", self.settings_requested.emit)
        self._cancel = button("Cancel", self.cancel)
        self._copy = button(_COPY, self._copy_brief)
        self._show_brief = button("Show the brief", self._open_brief)
        self._state = label(variant="muted")
        self.notice = Notice()
        self.text = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.text.setAccessibleName("A model's answer")
        self._suggestions = scrolling()
        self._lay_out(wide=wide)
        if application := QCoreApplication.instance():
            application.aboutToQuit.connect(self.cancel)

    def _lay_out(self, *, wide: bool) -> None:
        bar = row(self._ask, self._set_up, self._cancel, self._copy, self._show_brief, self._state)
        bar.setStretch(bar.count() - 1, 1)
        caution = row(Badge("A model's answer", "warning"), label(answer_wording.CAUTION, "muted"))
        caution.setStretch(1, 1)
        halves = (row if wide else column)(
            column(caution, self.text), self._suggestions, spacing=16
        )
        halves.setStretch(0, 1)
        halves.setStretch(1, 1)
        self._body = frame(halves)
        self._about = label(_BRIEF_HOLDS, "muted")
        layout = column(bar, self.notice, self._about, self._body, None)
        layout.setStretchFactor(self._body, 1)
        layout.setContentsMargins(0, 8, 0, 0)
        self.setLayout(layout)

    @property
    def has_text(self) -> bool:
        """Returns whether it shows an answer, or waits for one."""
        return self._cancelled is not None or self._answer is not None

    def offer(self, question: Question, fix_buttons: FixButtons) -> None:
        """A run's stored answer is shown. One that is under way about the same run goes on."""
        earlier = self._question and self._question.folder
        if not earlier or earlier != question.folder:
            self.withdraw()
        self._question, self._fix_buttons = question, fix_buttons
        if not self._cancelled:
            self._reviewer.run(question.stored_review, self._show_review, self.notice.complain)
        self._show_state()

    def withdraw(self) -> None:
        """Cancels the asking. What has come so far is still stored with its run."""
        self.cancel()
        self._writer.cancel()
        self._reviewer.cancel()
        self._question = self._cancelled = None
        self.notice.hide()
        self._show_review(None)

    def cancel(self) -> None:
        if self._cancelled:
            self._cancelled.set()

    def showEvent(self, event: QShowEvent, /) -> None:
        self._show_state()  # the endpoint may have been entered meanwhile

    def _show_state(self) -> None:
        is_asking, endpoint = self._cancelled is not None, entered_endpoint()
        had_focus = self._ask.hasFocus() or self._cancel.hasFocus()
        self._ask.setVisible(endpoint is not None and not is_asking)
        self._ask.setText("Ask again" if self._answer else "Ask")
        self._set_up.setVisible(endpoint is None and not is_asking)
        self._cancel.setVisible(is_asking)
        if had_focus:  # one of the two takes the other's place
            (self._cancel if is_asking else self._ask).setFocus()
        self._body.setVisible(self.has_text)
        self._about.setVisible(not self.has_text)
        if is_asking:
            self._state.setText("Waiting for the model…")
        elif self._answer:
            self._state.setText(f"From {answer_wording.source_of(self._answer)}")
        elif endpoint:
            self._state.setText(f"It asks {endpoint.base_url}.")
        else:
            self._state.setText("Asking is off until you enter an OpenAI-compatible endpoint.")

    def _with_brief(self, done: Callable[[Question], object]) -> None:
        if question := self._question:
            self._writer.run(lambda: question.brief, lambda _: done(question), self.notice.complain)

    def _copy_brief(self) -> None:
        self._with_brief(lambda question: copy_from(self._copy, _COPY, question.brief))

    def _open_brief(self) -> None:
        if self._answer and not self._cancelled:
            about = f"This text was sent to {self._answer.endpoint}."
            BriefDialog(self, self._answer.brief, about).open()
        else:
            self._with_brief(lambda asked: BriefDialog(self, asked.brief, _BRIEF_HOLDS).open())

    def _prepare(self) -> None:
        self.notice.hide()
        if endpoint := entered_endpoint():
            self._with_brief(partial(self._confirm, endpoint))
        self._show_state()

    def _confirm(self, endpoint: Endpoint, question: Question) -> None:
        send = partial(self._send, endpoint, question)
        if endpoint.is_approved():
            send()
        else:
            BriefDialog(self, question.brief, answer_wording.before_sending(endpoint), send).open()

    def _send(self, endpoint: Endpoint, question: Question) -> None:
        if not self._question or self._question.folder != question.folder or self._cancelled:
            return
        # Its own, so that a new question need not wait for a cancelled one to be stored.
        asker = Background(self, must_finish=True)
        cancelled = self._cancelled = threading.Event()

        def if_current(action: Callable[..., object], *values: object) -> None:
            if self._cancelled is cancelled:
                action(*values)

        def work() -> tuple[Answer, str]:
            if not endpoint.is_approved():
                endpoint.approve()
            answer = question.ask(
                endpoint,
                lambda text: asker.post(partial(if_current, self._show_text, text)),
                cancelled.is_set,
            )
            try:
                question.keep(answer)
            except UserError as error:
                return answer, str(error)
            return answer, ""

        self._reviewer.cancel()
        self._show_text("")
        self._suggestions.hide()
        self._show_state()
        self.asked.emit()
        asker.run(
            work,
            lambda result: if_current(self._answered, question, *result),
            partial(if_current, self._failed),
        )

    def _answered(self, question: Question, answer: Answer, problem: str) -> None:
        self._cancelled = self._reviewed = None
        self._show_answer(answer, problem)
        self._reviewer.run(
            partial(question.review, answer), self._show_suggestions, self.notice.complain
        )

    def _failed(self, error: UserError) -> None:
        """The earlier answer, if there is one, comes back."""
        was_cancelled = self._cancelled is not None and self._cancelled.is_set()
        self._cancelled = None
        self._show_answer(self._answer)
        self._show_suggestions(self._reviewed)
        self.notice.say(str(error), "neutral" if was_cancelled else "bad")

    def _show_review(self, reviewed: Review | None) -> None:
        self._show_answer(reviewed and reviewed.answer)
        self._show_suggestions(reviewed)

    def _show_answer(self, answer: Answer | None, problem: str = "") -> None:
        self._answer = answer
        self._show_text(answer.text if answer else "")
        if answer and (remarks := f"{answer_wording.truncation(answer)} {problem}".strip()):
            self.notice.say(remarks, "warning")
        self._show_state()
        self.answer_changed.emit(answer is not None)

    def _show_text(self, text: str) -> None:
        """Adds only what is new, which keeps the reader's place and selection."""
        shown = self.text.toPlainText()
        if not text.startswith(shown):
            self.text.setPlainText(text)
            return
        bar = self.text.verticalScrollBar()
        follows = self._cancelled is not None and bar.value() == bar.maximum()
        cursor = QTextCursor(self.text.document())
        cursor.movePosition(QTextCursor.MoveOperation.End)
        cursor.insertText(text[len(shown) :])
        if follows:
            bar.setValue(bar.maximum())

    def _show_suggestions(self, reviewed: Review | None) -> None:
        self._reviewed, content = reviewed, column()
        if reviewed and reviewed.fixes:
            content.addWidget(FindingCard(reviewed.finding, self._fix_buttons, None))
        for dropped in reviewed.dropped if reviewed else ():
            content.addWidget(label(answer_wording.dropped_line(dropped), "muted"))
        self._suggestions.setVisible(content.count() > 0)
        replace_content(self._suggestions, frame(column(content, None)))
