"""Diagnoses a paste, a dropped file or an opened one."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QMimeData, QTimer, Signal
from PySide6.QtGui import QKeySequence, QShortcut, QTextCursor
from PySide6.QtWidgets import QFileDialog, QPlainTextEdit, QPushButton, QStackedWidget, QWidget

from ...launcher.fixes import applied
from ...launcher.own_signatures import catalogue
from ...launcher.reports import Report, diagnose_log
from ...launcher.runs.launch import Launch
from ...launcher.settings import Settings
from ...triage.decoration import as_on_screen
from ...triage.findings import Evidence, Finding, Fix
from ...triage.folders import read_path
from ...triage.signatures import Catalogue
from ...triage.source import Excerpt, read_text
from .. import wording
from ..markdown_report import log_report
from .background import Background
from .finding_card import cards
from .log_view import LogView, mark_line
from .prose import masked
from .report_button import ReportButton
from .signature_dialog import offer_signatures
from .theme import monospace
from .widgets import (
    Notice,
    button,
    column,
    copy_button,
    frame,
    label,
    replace_content,
    row,
    scrolling,
)

_TYPING_PAUSE_MS = 250
_SHOWN_CHARACTERS = 8000
_INVITATION = (
    "Paste a log or an error on the left, or drop a file or a folder of logs on the window. "
    "Trainmedic names the cause and says how to fix it. Nothing leaves this machine."
)


def dropped_file(data: QMimeData) -> Path | None:
    return next((Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()), None)


class _PasteBox(QPlainTextEdit):
    file_dropped = Signal(object)

    def insertFromMimeData(self, source: QMimeData, /) -> None:
        if path := dropped_file(source):
            self.file_dropped.emit(path)
        else:
            super().insertFromMimeData(source)


class _ExcerptPages:
    def __init__(self, excerpt: Excerpt) -> None:
        self._texts = dict(excerpt.lines)
        self.line_count = excerpt.lines[-1].number

    def lines(self, first: int, count: int) -> list[str]:
        numbers = range(first, min(first + count, self.line_count + 1))
        texts = (self._texts.get(number, "…")[:_SHOWN_CHARACTERS] for number in numbers)
        return [masked(as_on_screen(text)) for text in texts]


class DiagnosePage(QWidget):
    edit_requested = Signal(object)  # a Launch
    file_chosen = Signal(object)  # a Path, which may be no log

    def __init__(self) -> None:
        super().__init__()
        self._background = Background(self)
        self._pause = QTimer(self, singleShot=True, interval=_TYPING_PAUSE_MS)
        self._pause.timeout.connect(self._diagnose_paste)
        self.paste = _PasteBox(placeholderText="Paste a log here", tabChangesFocus=True)
        self.paste.setAccessibleName("Log to diagnose")
        self.paste.setFont(monospace())
        self.paste.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.paste.textChanged.connect(self._pasted)
        self.paste.file_dropped.connect(self.file_chosen)
        self.setFocusProxy(self.paste)
        self.file_view = LogView()  # a file is shown beside the paste, which it must not replace
        self._sources = QStackedWidget()
        self._sources.addWidget(self.paste)
        self._sources.addWidget(self.file_view)
        self._file_name = label(role="muted", wrap=False)
        self._file_name.setMinimumWidth(1)
        self._diagnose = button("Diagnose", self._diagnose_paste, "primary")
        self._back = button("Back to the paste", self._back_to_paste)
        self._back.hide()
        self.notice = Notice()
        self._cards = scrolling()
        QShortcut(QKeySequence("Ctrl+Return"), self, self._diagnose_paste)

        self._excerpts: list[Excerpt] = []
        self._file: Path | None = None
        self._viewed: Excerpt | None = None
        self._report = ReportButton()
        offer_signatures(self.paste, lambda: self._excerpts, self._diagnose_paste)
        offer_signatures(self.file_view, lambda: self._excerpts, self._reopen)

        openers = row(
            button("Open a file…", self._choose_file), button("Open a folder…", self._choose_folder)
        )
        title = label("Diagnose", "title", wrap=False)
        halves = row(spacing=16)
        halves.addWidget(self._sources, 4)
        halves.addWidget(self._cards, 5)
        header = row(
            title, self._file_name, None, self._report, self._back, openers, self._diagnose
        )
        layout = column(header, self.notice, margin=16, spacing=10)
        layout.addLayout(halves, 1)
        self.setLayout(layout)
        self._show_note(_INVITATION)

    def _choose_file(self) -> None:
        path, _ = QFileDialog.getOpenFileName(self, "Open a log")
        if path:
            self.file_chosen.emit(Path(path))

    def _choose_folder(self) -> None:
        if path := QFileDialog.getExistingDirectory(self, "Open a folder of logs"):
            self.open_file(Path(path))

    def open_file(self, path: Path) -> None:
        self._pause.stop()
        self._start(partial(read_path, path), path)

    def _reopen(self) -> None:
        if self._file:
            self.open_file(self._file)

    def _pasted(self) -> None:
        if self.paste.document().isEmpty():
            self._back_to_paste()
        else:
            self._pause.start()

    def _back_to_paste(self) -> None:
        self._pause.stop()
        self._background.cancel()
        self.notice.hide()
        self._show_source(None)
        self._show_note(_INVITATION)
        if not self.paste.document().isEmpty():
            self._diagnose_paste()

    def _diagnose_paste(self) -> None:
        self._pause.stop()
        text = self.paste.toPlainText()
        self._start(lambda known: [read_text(text, known)], None)

    def _start(self, read: Callable[[Catalogue], list[Excerpt]], file: Path | None) -> None:
        def work() -> tuple[list[Excerpt], Report]:
            excerpts = read(catalogue())
            return excerpts, diagnose_log(*excerpts)

        def failed(error: Exception) -> None:
            self.notice.complain(error)
            if not file:  # the cards were about text that is no longer there
                self._show_note(_INVITATION)

        self._background.run(work, lambda result: self._show(file, *result), failed)

    def _show(self, file: Path | None, excerpts: list[Excerpt], report: Report) -> None:
        self.notice.hide()
        self._excerpts = excerpts
        self._show_source(file)
        self._view(excerpts[0] if file else None)
        if not report.findings:
            self._show_note(
                "No failure found in this log. If the run did fail, include more of the log: the "
                "cause is often far above the last lines."
            )
            return
        buttons = partial(self._fix_buttons, report.settings)
        replace_content(self._cards, cards(report.findings, buttons, self._jump))
        self._report.offer(partial(log_report, report, excerpts))
        if file and (evidence := report.findings[0].evidence):
            self._jump(evidence)

    def _view(self, excerpt: Excerpt | None) -> None:
        if excerpt is not self._viewed:
            self._viewed = excerpt
            self.file_view.show_pages(excerpt and _ExcerptPages(excerpt))
        if excerpt and excerpt.file:
            self._file_name.setText(excerpt.file)

    def _show_source(self, file: Path | None) -> None:
        self._sources.setCurrentWidget(self.file_view if file else self.paste)
        self._file = file
        self._file_name.setText(str(file or ""))
        self._back.setVisible(file is not None)
        self._diagnose.setVisible(file is None)

    def _show_note(self, text: str) -> None:
        self._report.hide()
        replace_content(self._cards, frame(column(label(text, "muted"), None)))

    def _fix_buttons(self, settings: Settings | None, _: Finding, fix: Fix) -> list[QPushButton]:
        if not settings or not fix.command:
            return []
        fixed = applied(settings, fix)
        return [
            button("Open in the form", partial(self.edit_requested.emit, Launch(fixed)), "primary"),
            copy_button("Copy command", partial(wording.command_text, fixed)),
        ]

    def _jump(self, evidence: Evidence) -> None:
        line = evidence.line
        if self._file:
            self._view(next(item for item in self._excerpts if item.file == evidence.file))
            self.file_view.go_to(line)
        elif (block := self.paste.document().findBlockByNumber(line - 1)).isValid():
            self.paste.setTextCursor(QTextCursor(block))
            self.paste.centerCursor()
            mark_line(self.paste, line - 1)
