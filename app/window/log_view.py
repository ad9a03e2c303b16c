"""A log of any size: the view holds a few thousand lines, and fetches others as it scrolls."""

import re
from functools import partial
from typing import Protocol

from PySide6.QtCore import QEvent, QRect, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QSyntaxHighlighter,
    QTextCursor,
    QTextFormat,
)
from PySide6.QtWidgets import QPlainTextEdit, QTextEdit, QWidget

from .background import Background
from .theme import colours, monospace

PAGE_LINES = 1500

_ERROR = re.compile(r"\b(?:[A-Z]\w*)?(?:Error|Exception)[:(]|Traceback \(most|\bERROR\b")
_WARNING = re.compile(r"\bWARN(?:ING)?\b|Warning:")
_PREFIX = re.compile(r"\([^()]{0,80}pid=\d+[^()]{0,40}\)|\[rank\d+\]:")
_SOURCE = re.compile(r"[\s|]*(?:raise|except|class|return|assert)\b|[\s|]{4,}[\w.]+(?: = |\()")
_BREAKS = str.maketrans(dict.fromkeys("\u2028\u2029\ufdd0\ufdd1", " "))  # Qt would start a new line


class Pages(Protocol):
    @property
    def line_count(self) -> int: ...

    def lines(self, first: int, count: int) -> list[str]: ...


class LogView(QPlainTextEdit):
    following_changed = Signal(bool)

    def __init__(self) -> None:
        super().__init__(readOnly=True, undoRedoEnabled=False)
        self.setAccessibleName("Log")
        self.setFont(monospace())
        self.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextBrowserInteraction)
        self.first_line = 1
        self.is_following = True
        self._pages: Pages | None = None
        self._holds_the_end = True
        self._is_stale = self._is_filling = False
        self._marked: int | None = None
        self._loader = Background(self)
        self._highlighter = _Highlighter(self.document())
        self._gutter = _Gutter(self)
        self.updateRequest.connect(lambda: self._gutter.update())
        self.verticalScrollBar().valueChanged.connect(self._scrolled)

    @property
    def current_line(self) -> int:
        return self.first_line + self.textCursor().blockNumber()

    @property
    def _last_line(self) -> int:
        return self.first_line + self.blockCount() - 1

    def show_pages(self, pages: Pages | None) -> None:
        self._loader.cancel()
        self._pages, self._marked = pages, None
        self._fill(1, [], replace=True)
        self.follow()

    def grew(self) -> None:
        self._is_stale = True
        if self.is_following and not self._loader.is_busy:
            self._load_end()

    def follow(self) -> None:
        self._set_following(True)
        self._load_end()

    def go_to(self, line: int) -> None:
        self._set_following(False)
        self._marked = line
        self._load_around(line, centre=True)

    def _load_end(self) -> None:
        if not self._pages:
            return
        self._is_stale = False
        total, last = self._pages.line_count, self._last_line
        can_append = 0 <= total - last < PAGE_LINES and self.blockCount() < 2 * PAGE_LINES
        first = last if can_append else max(1, total - PAGE_LINES + 1)  # the last may have grown

        def show(lines: list[str]) -> None:
            if self.is_following:
                self._fill(first, lines, replace=not can_append, top=total)
                self._holds_the_end = True
                if self._is_stale:
                    self._load_end()

        self._loader.run(partial(self._pages.lines, first, PAGE_LINES), show)

    def _load_around(self, line: int, *, centre: bool) -> None:
        if not self._pages:
            return
        first = max(1, line - PAGE_LINES // 2)

        def show(lines: list[str]) -> None:
            rows = self.viewport().height() // self.fontMetrics().lineSpacing()
            self._holds_the_end = len(lines) < PAGE_LINES
            self._fill(first, lines, replace=True, top=line - (rows // 2 if centre else 0), at=line)

        self._loader.run(partial(self._pages.lines, first, PAGE_LINES), show)

    def _fill(
        self, first: int, lines: list[str], *, replace: bool, top: int = 1, at: int | None = None
    ) -> None:
        self._is_filling = True
        text = "\n".join(lines).translate(_BREAKS)
        if replace:
            self.first_line = first
            self.setPlainText(text)
        elif lines:
            cursor = QTextCursor(self.document().lastBlock())
            cursor.movePosition(QTextCursor.MoveOperation.End, QTextCursor.MoveMode.KeepAnchor)
            cursor.insertText(text)
        if at and self.first_line <= at <= self._last_line:
            self.setTextCursor(QTextCursor(self.document().findBlockByNumber(at - self.first_line)))
        self._place_gutter()
        self.verticalScrollBar().setValue(top - self.first_line)
        self._mark()
        self._is_filling = False

    def _scrolled(self, value: int) -> None:
        if self._is_filling:
            return
        at_bottom = value == self.verticalScrollBar().maximum()
        if at_bottom and self._holds_the_end:
            self.follow()
            return
        self._set_following(False)
        if at_bottom or (value == 0 and self.first_line > 1):
            self._load_around(self.first_line + value, centre=False)

    def _set_following(self, following: bool) -> None:
        self.is_following = following
        self.following_changed.emit(following)

    def _mark(self) -> None:
        if self._marked and self.first_line <= self._marked <= self._last_line:
            mark_line(self, self._marked - self.first_line)
        else:
            self.setExtraSelections([])

    def _place_gutter(self) -> None:
        width = self.fontMetrics().horizontalAdvance("9" * max(3, len(str(self._last_line)))) + 12
        self.setViewportMargins(width, 0, 0, 0)
        inside = self.contentsRect()
        self._gutter.setGeometry(inside.left(), inside.top(), width, self.viewport().height())

    def resizeEvent(self, event: QResizeEvent, /) -> None:
        was_filling, self._is_filling = self._is_filling, True
        super().resizeEvent(event)
        self._place_gutter()
        if self.is_following:
            self.verticalScrollBar().setValue(self.verticalScrollBar().maximum())
        self._is_filling = was_filling

    def changeEvent(self, event: QEvent, /) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange and hasattr(self, "_highlighter"):
            self._highlighter.rehighlight()
            self._mark()


def mark_line(editor: QPlainTextEdit, block_number: int) -> None:
    selection = QTextEdit.ExtraSelection()
    selection.cursor = QTextCursor(editor.document().findBlockByNumber(block_number))
    selection.format.setBackground(QColor(colours().bad_tint))
    selection.format.setProperty(QTextFormat.Property.FullWidthSelection, True)
    editor.setExtraSelections([selection])


class _Gutter(QWidget):
    def __init__(self, view: LogView) -> None:
        super().__init__(view)
        self._view = view

    def paintEvent(self, event: QPaintEvent, /) -> None:
        view, block = self._view, self._view.firstVisibleBlock()
        with QPainter(self) as painter:
            painter.setPen(QColor(colours().muted))
            painter.setFont(view.font())
            while block.isValid() and not view.document().isEmpty():
                area = view.blockBoundingGeometry(block).translated(view.contentOffset()).toRect()
                if area.top() > self.height():
                    break
                cell = QRect(0, area.top(), self.width() - 8, area.height())
                number = str(view.first_line + block.blockNumber())
                painter.drawText(cell, Qt.AlignmentFlag.AlignRight, number)
                block = block.next()


class _Highlighter(QSyntaxHighlighter):
    def highlightBlock(self, text: str, /) -> None:
        prefix = _PREFIX.match(text)
        start = prefix.end() if prefix else 0
        if _SOURCE.match(text, start):  # a traceback's echo of the code only names an error
            pass
        elif _ERROR.search(text):
            self.setFormat(0, len(text), QColor(colours().bad))
        elif _WARNING.search(text):
            self.setFormat(0, len(text), QColor(colours().warning))
        self.setFormat(0, start, QColor(colours().muted))
