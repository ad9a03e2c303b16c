"""Shows the log's view with its search, its filters, and a scrollbar for the entire file."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QAction, QColor, QKeySequence, QPainter, QPaintEvent, QShortcut
from PySide6.QtWidgets import QLineEdit, QMenu, QPlainTextEdit, QPushButton, QScrollBar, QWidget

from ....launcher.monitoring.logs.log_file import Cancelled, LogFile
from ....launcher.monitoring.logs.rows import View
from ....launcher.monitoring.logs.search import ERRORS, WARNINGS, Pattern, lines
from ....triage.core.errors import UserError
from .background import Background
from .controls import Tone, button, column, label, row
from .log_view import LogView
from .pickers import ComboBox
from .theme import colours

_SEVERITIES = {"All lines": None, "Warnings and errors": f"{ERRORS}|{WARNINGS}", "Errors": ERRORS}
_NOTCHES = 1_000_000
_MOST_WORKERS = 200


class MarkedScrollBar(QScrollBar):
    def __init__(self) -> None:
        super().__init__(Qt.Orientation.Vertical)
        self.marks: list[tuple[float, Tone]] = []  # each at a share of the log

    def paintEvent(self, event: QPaintEvent, /) -> None:
        super().paintEvent(event)
        with QPainter(self) as painter:
            for share, tone in self.marks:
                colour = QColor(getattr(colours(), tone, colours().muted))
                painter.fillRect(0, round(share * (self.height() - 3)), self.width(), 3, colour)


class LogPane(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.view, self.bar = LogView(), MarkedScrollBar()
        self._marks: Sequence[tuple[int, Tone]] = ()
        self._searcher = Background(self)
        self.search = QLineEdit(placeholderText="Search the log", clearButtonEnabled=True)
        self.search.setAccessibleName("Search the log")
        self.severity, self.worker = ComboBox(), ComboBox()
        self.severity.addItems(list(_SEVERITIES))
        self.worker.addItem("All workers")
        for box, name in ((self.severity, "Severity"), (self.worker, "Worker or rank")):
            box.setAccessibleName(name)
            box.setSizeAdjustPolicy(ComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
            box.setMinimumContentsLength(8)
            box.view().setMinimumWidth(220)
            box.currentIndexChanged.connect(self._change_view)
        options, menu = QPushButton("View"), QMenu(self)
        options.setMenu(menu)
        self.is_regex = self._switch(menu, "Search by regular expression")
        self.only_matches = self._switch(menu, "Show only the matching lines")
        self.folds = self._switch(menu, "Fold dumps of options", is_on=True)
        self.wraps = self._switch(menu, "Wrap long lines")
        self.note = label(variant="muted", wrap=False)
        self.note.setMinimumWidth(1)
        self.note.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._follow = button("Follow the end", self.view.follow, "link")
        self.note.setMinimumHeight(self._follow.sizeHint().height())
        self._follow.hide()
        self._caption = ""
        tools = row(self.search, self.severity, self.worker, options, spacing=4)
        tools.setStretch(0, 1)
        below = row(self.note, self._follow)
        below.setStretch(0, 1)
        self.setLayout(column(tools, row(self.view, self.bar, spacing=0), below, spacing=4))
        self._connect()

    def _switch(self, menu: QMenu, title: str, *, is_on: bool = False) -> QAction:
        action = menu.addAction(title)
        action.setCheckable(True)
        action.setChecked(is_on)
        action.toggled.connect(self._change_view)
        return action

    def _connect(self) -> None:
        self.view.following_changed.connect(self._follow.setHidden)
        self.view.moved.connect(self._moved)
        self.view.unfold_requested.connect(partial(self.folds.setChecked, False))
        self.bar.valueChanged.connect(self._dragged)
        self.search.textChanged.connect(self._change_view)
        self.search.returnPressed.connect(self.find_next)
        QShortcut(QKeySequence.StandardKey.Find, self, self.search.setFocus)
        QShortcut(QKeySequence("F3"), self, self.find_next)
        for keys in ("Shift+F3", "Shift+Return"):
            QShortcut(QKeySequence(keys), self, partial(self.find_next, backwards=True))

    def show_log(self, log: LogFile | None, caption: str = "") -> None:
        self._searcher.cancel()
        self._marks, self._caption = (), caption
        self.view.show_log(log)
        self._clear_filters()
        while self.worker.count() > 1:
            self.worker.removeItem(1)
        self.note.setText(caption)

    def _clear_filters(self) -> None:
        self.severity.setCurrentIndex(0)
        self.worker.setCurrentIndex(0)
        self.only_matches.setChecked(False)

    def go_to_line(self, number: int) -> None:
        self._clear_filters()
        self.view.go_to(lambda log: log.offset_of(number))

    def go_to_offset(self, offset: int) -> None:
        self.view.go_to(lambda _: offset)

    def mark(self, marks: Sequence[tuple[int, Tone]]) -> None:
        self._marks = marks
        self._moved()

    def _pattern(self) -> Pattern | None:
        text = self.search.text()
        return (
            Pattern(text, is_regex=self.is_regex.isChecked(), ignores_case=text == text.lower())
            if text
            else None
        )

    def _change_view(self) -> None:
        self._searcher.cancel()
        self.note.setText(self._caption)
        try:
            self.view.highlighted = wanted = self._pattern()
        except UserError as error:
            self.note.setText(str(error))
            return
        worker = self.worker.currentText() if self.worker.currentIndex() > 0 else None
        rank = re.fullmatch(r"rank (\d+)", worker or "")
        texts = (
            _SEVERITIES[self.severity.currentText()],
            rf"\[(?:rank|default){rank[1]}\]" if rank else worker and rf"{re.escape(worker)}\b",
        )
        patterns = (
            *map(Pattern, filter(None, texts)),
            *([wanted] if wanted and self.only_matches.isChecked() else []),
        )
        modes = QPlainTextEdit.LineWrapMode
        self.view.setLineWrapMode(modes.WidgetWidth if self.wraps.isChecked() else modes.NoWrap)
        self.view.highlight()
        if patterns or self.view.view != View((), self.folds.isChecked()):
            self.view.change_view(View(patterns, self.folds.isChecked()))

    def find_next(self, *, backwards: bool = False) -> None:
        """Goes to the next match from the current line, around the end if need be."""
        log, pattern, current = self.view.log, self.view.highlighted, self.view.current_row
        if not log or not pattern:
            return
        here = None if self.view.is_following or not current else current.offset
        patterns, is_wanted = (
            (pattern, *self.view.view.patterns),
            self._searcher.next_job_is_wanted(),
        )

        def work() -> int | None:
            edge = log.size if backwards else 0
            with suppress(Cancelled):
                for start, skipped in (
                    [(edge, None)] if here is None else [(here, here), (edge, None)]
                ):
                    for offset, *_ in lines(log, start, patterns, is_wanted, backwards=backwards):
                        if offset != skipped:
                            return offset
            return None

        def done(offset: int | None) -> None:
            self.note.setText("No line matches." if offset is None else self._caption)
            if offset is not None:
                self.go_to_offset(offset)

        self.note.setText("Searching…")
        self._searcher.run(work, done)

    def _moved(self) -> None:
        size = max(1, self.view.log.size if self.view.log else 0)
        first, end = self.view.visible_span
        shown = max(1, min(_NOTCHES, _NOTCHES * (end - first) // size))
        if not self.bar.isSliderDown():
            with QSignalBlocker(self.bar):
                self.bar.setRange(0, _NOTCHES - shown)
                self.bar.setPageStep(shown)
                self.bar.setSingleStep(max(1, shown // 20))
                self.bar.setValue(_NOTCHES if self.view.is_following else _NOTCHES * first // size)
        self.bar.marks = [(offset / size, tone) for offset, tone in self._marks]
        self.bar.update()
        for name in {
            name for item in self.view.page.rows if item.worker for name in item.worker.split(", ")
        }:
            if self.worker.findText(name) < 0 and self.worker.count() < _MOST_WORKERS:
                self.worker.addItem(name)

    def _dragged(self, value: int) -> None:
        if value == self.bar.maximum():
            self.view.follow()
        elif self.view.log:
            self.view.scroll_to(self.view.log.size * value // _NOTCHES)
