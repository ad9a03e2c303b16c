"""Shows a log of any size: the view holds one page of rows, and fetches others as it scrolls."""

from bisect import bisect_left
from collections.abc import Callable
from functools import partial
from itertools import islice

from PySide6.QtCore import QEvent, QPoint, QRect, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QTextCharFormat,
    QTextCursor,
    QTextFormat,
)
from PySide6.QtWidgets import QPlainTextEdit, QTextEdit, QWidget

from ....launcher.monitoring.logs.log_file import Cancelled, LogFile
from ....launcher.monitoring.logs.rows import Page, Row, View, page
from ....launcher.monitoring.logs.search import Pattern
from .background import Background
from .theme import colours, monospace

_AROUND = 400
_SPARE_ROWS = 30
_MOST_HIGHLIGHTS = 300


class LogView(QPlainTextEdit):
    following_changed = Signal(bool)
    moved = Signal()
    line_chosen = Signal(object)  # its offset
    unfold_requested = Signal()

    def __init__(self) -> None:
        super().__init__(readOnly=True, undoRedoEnabled=False, tabChangesFocus=True)
        self.setAccessibleName("Log")
        self.setFont(monospace())
        self.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        flags = Qt.TextInteractionFlag
        self.setTextInteractionFlags(flags.TextSelectableByMouse | flags.TextSelectableByKeyboard)
        self.log: LogFile | None = None
        self.page = Page([], has_start=True, has_end=True)
        self.view = View()
        self.is_following = True
        self.highlighted: Pattern | None = None
        self._is_stale = self._is_filling = False
        self._read_to = 0  # the log's size when the page was read
        self._marked: int | None = None
        self._loader = Background(self)
        self._gutter = _Gutter(self)
        self.updateRequest.connect(lambda: self._gutter.update())
        self.verticalScrollBar().valueChanged.connect(self._scrolled)
        self.selectionChanged.connect(self._selected)

    def row_at(self, block_number: int) -> Row | None:
        return self.page.rows[block_number] if 0 <= block_number < len(self.page.rows) else None

    @property
    def current_row(self) -> Row | None:
        return self.row_at(self.textCursor().blockNumber())

    @property
    def visible_span(self) -> tuple[int, int]:
        bottom = self.cursorForPosition(QPoint(0, self.viewport().height() - 1)).blockNumber()
        first, after = self.row_at(self.firstVisibleBlock().blockNumber()), self.row_at(bottom + 1)
        return first.offset if first else 0, after.offset if after else self._read_to

    def show_log(self, log: LogFile | None) -> None:
        self._loader.cancel()
        self.log, self._marked, self._read_to = log, None, 0
        self._fill(Page([], has_start=True, has_end=True))
        self.follow()

    def change_view(self, view: View) -> None:
        self.view, self._read_to = view, 0
        if self.is_following:
            self._load_end()
        else:
            self._load_around(self.visible_span[0])

    def grew(self) -> None:
        self._is_stale = True
        if self._loader.is_busy:
            return
        if self.is_following:
            self._load_end()
        elif self.page.has_end and not self.textCursor().hasSelection():
            self._load_around(self.visible_span[0])
        elif (log := self.log) and any(row.number is None for row in self.page.rows):
            self._is_stale = False
            self._loader.run(partial(_numbered, self.page, log), self._take_numbers)

    def _take_numbers(self, numbered: Page) -> None:
        """A search or a jump can get ahead of the index."""
        self.page = numbered
        self._place_gutter()
        self._gutter.update()
        if self._is_stale:
            self.grew()

    def follow(self) -> None:
        self._set_following(True)
        self._read_to = 0
        self._load_end()

    def go_to(self, find_offset: Callable[[LogFile], int]) -> None:
        """Marks that line, and puts it in the middle."""
        self._set_following(False)
        if log := self.log:
            self._loader.run(
                lambda: log.line_start(min(find_offset(log), max(0, log.size - 1))),
                partial(self._load_around, is_marked=True),
            )

    def scroll_to(self, offset: int) -> None:
        self._set_following(False)
        self._load_around(offset)

    def _load(
        self, read: Callable[[LogFile, Callable[[], bool]], Page], show: Callable[[Page], None]
    ) -> None:
        def work() -> tuple[Page, int] | None:
            size = log.size if log else 0
            try:
                return (read(log, is_wanted), size) if log else None
            except Cancelled:
                return None

        def done(result: tuple[Page, int] | None) -> None:
            if result:
                self._read_to = result[1]
                show(result[0])
                self.moved.emit()
            if self._is_stale:
                self.grew()

        log, is_wanted, self._is_stale = self.log, self._loader.next_job_is_wanted(), False
        self._loader.run(work, done)

    def _screen_rows(self) -> int:
        return self.viewport().height() // self.fontMetrics().lineSpacing()

    def _load_end(self) -> None:
        view, old, read_to, count = (
            self.view,
            self.page,
            self._read_to,
            self._screen_rows() + _SPARE_ROWS,
        )

        def read(log: LogFile, is_wanted: Callable[[], bool]) -> Page:
            if (
                view.patterns and read_to
            ):  # a rare match must not cost a search of the entire log again
                start = log.line_start(read_to - 1)
                new = page(log, start, 0, count, view, is_wanted)
                if new.has_end:
                    rows = [row for row in old.rows if row.offset < start] + new.rows
                    return Page(rows[-count:], old.has_start and len(rows) <= count, has_end=True)
            return page(log, log.size, count, 0, view, is_wanted)._replace(has_end=True)

        def show(found: Page) -> None:
            if self.is_following:
                self._fill(found, top=len(found.rows))

        self._load(read, show)

    def _load_around(self, offset: int, *, is_marked: bool = False) -> None:
        self._marked = offset if is_marked else self._marked
        view, kept = self.view, self._marked

        def show(found: Page) -> None:
            at = bisect_left([row.offset for row in found.rows], offset)
            self._fill(
                found,
                top=at - (self._screen_rows() // 2 if is_marked else 0),
                at=at if is_marked else None,
            )

        self._load(
            lambda log, is_wanted: page(log, offset, _AROUND, _AROUND, view, is_wanted, kept), show
        )

    def _fill(self, found: Page, *, top: int = 0, at: int | None = None) -> None:
        self._is_filling = True
        if at is None and not self.is_following and (current := self.current_row):
            at = next((n for n, row in enumerate(found.rows) if row.offset == current.offset), None)
        pairs = enumerate(zip(self.page.rows, found.rows, strict=False))
        same = next(
            (n for n, (old, new) in pairs if old.spans != new.spans),
            min(len(self.page.rows), len(found.rows)),
        )
        self.page, sideways, formats = found, self.horizontalScrollBar().value(), _formats()
        cursor = QTextCursor(self.document().findBlockByNumber(max(0, same - 1)))
        cursor.beginEditBlock()
        if same:
            cursor.movePosition(QTextCursor.MoveOperation.EndOfBlock)
        cursor.movePosition(QTextCursor.MoveOperation.End, QTextCursor.MoveMode.KeepAnchor)
        cursor.removeSelectedText()
        for number, row in enumerate(found.rows[same:], same):
            for part, (text, colour) in enumerate(row.spans or [("", "")]):
                cursor.insertText(f"\n{text}" if number and not part else text, formats[colour])
        cursor.endEditBlock()
        if at is not None:
            self.setTextCursor(
                QTextCursor(self.document().findBlockByNumber(min(at, self.blockCount() - 1)))
            )
        self._place_gutter()
        bar, block = self.verticalScrollBar(), self.document().findBlockByNumber(max(0, top))
        bar.setValue(block.firstLineNumber() if block.isValid() else bar.maximum())
        self.horizontalScrollBar().setValue(sideways)
        self.highlight()
        self._is_filling = False

    def _scrolled(self, value: int) -> None:
        if self._is_filling or not self.log:
            return
        is_at_bottom = value == self.verticalScrollBar().maximum()
        holds_the_end = self.page.has_end and (self.is_following or self._read_to == self.log.size)
        if is_at_bottom and holds_the_end and not self.textCursor().hasSelection():
            self.follow()
        else:
            was_following = self.is_following
            self._set_following(False)
            is_at_an_edge = (is_at_bottom and not holds_the_end) or (
                value == 0 and not self.page.has_start
            )
            if (was_following or is_at_an_edge) and not self.textCursor().hasSelection():
                self._load_around(self.visible_span[0])
        self.moved.emit()

    def _selected(self) -> None:
        if not self._is_filling and self.textCursor().hasSelection():
            self._set_following(False)

    def _set_following(self, following: bool) -> None:
        self.is_following = following
        self.following_changed.emit(following)

    def highlight(self) -> None:
        rows, pattern = self.page.rows, self.highlighted
        selections = [
            line_selection(self, at) for at, row in enumerate(rows) if row.offset == self._marked
        ]
        first = max(0, self.firstVisibleBlock().blockNumber() - _SPARE_ROWS)
        found = (
            (at, hit)
            for at in range(first, len(rows))
            if pattern
            for hit in pattern.in_text.finditer(rows[at].text)
        )
        for at, hit in islice(found, _MOST_HIGHLIGHTS):
            selection, start = (
                QTextEdit.ExtraSelection(),
                self.document().findBlockByNumber(at).position(),
            )
            cursor = QTextCursor(self.document())
            cursor.setPosition(start + hit.start())
            cursor.setPosition(start + hit.end(), QTextCursor.MoveMode.KeepAnchor)
            selection.cursor = cursor
            selection.format.setBackground(QColor(colours().warning))
            selection.format.setForeground(QColor(colours().panel))
            selections.append(selection)
        self.setExtraSelections(selections)

    def _place_gutter(self) -> None:
        last = self.page.rows[-1].number if self.page.rows else None
        width = self.fontMetrics().horizontalAdvance("9" * max(3, len(str(last)))) + 12
        if width != self.viewportMargins().left():
            self.setViewportMargins(width, 0, 0, 0)
        inside = self.contentsRect()
        self._gutter.setGeometry(inside.left(), inside.top(), width, self.viewport().height())

    def _choose(self) -> None:
        if (row := self.current_row) and not self.textCursor().hasSelection():
            if row.folded:
                self.scroll_to(self.visible_span[0])
                self.unfold_requested.emit()
            else:
                self.line_chosen.emit(row.offset)

    def mouseReleaseEvent(self, event: QMouseEvent, /) -> None:
        super().mouseReleaseEvent(event)
        if event.button() == Qt.MouseButton.LeftButton:
            self._choose()

    def keyPressEvent(self, event: QKeyEvent, /) -> None:
        if event.matches(QKeySequence.StandardKey.MoveToEndOfDocument):
            self.follow()
        elif event.matches(QKeySequence.StandardKey.MoveToStartOfDocument):
            self.scroll_to(0)
        elif event.key() == Qt.Key.Key_Return:
            self._choose()
        else:
            super().keyPressEvent(event)

    def resizeEvent(self, event: QResizeEvent, /) -> None:
        was_filling, self._is_filling = self._is_filling, True
        super().resizeEvent(event)
        self._place_gutter()
        if self.is_following:
            self.verticalScrollBar().setValue(self.verticalScrollBar().maximum())
            if not self.page.has_start and len(self.page.rows) < self._screen_rows():
                self.follow()
        self._is_filling = was_filling

    def changeEvent(self, event: QEvent, /) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange and hasattr(self, "_gutter"):
            shown, top = self.page, self.firstVisibleBlock().blockNumber()
            self.page = shown._replace(rows=[])
            self._fill(shown, top=top)


def _numbered(shown: Page, log: LogFile) -> Page:
    rows = [row._replace(number=row.number or log.number_at(row.offset)) for row in shown.rows]
    return shown._replace(rows=rows)


def _formats() -> dict[str, QTextCharFormat]:
    theme = colours()
    named = {name: getattr(theme, name) for name in ("muted", "bad", "good", "warning", "accent")}
    formats = {name: QTextCharFormat() for name in (*named, "magenta", "cyan", "")}
    for name, colour in (named | {"magenta": theme.series[3], "cyan": theme.series[5]}).items():
        formats[name].setForeground(QColor(colour))
    return formats


def line_selection(editor: QPlainTextEdit, block_number: int) -> QTextEdit.ExtraSelection:
    selection = QTextEdit.ExtraSelection()
    selection.cursor = QTextCursor(editor.document().findBlockByNumber(block_number))
    selection.format.setBackground(QColor(colours().bad_tint))
    selection.format.setProperty(QTextFormat.Property.FullWidthSelection, True)
    return selection


class _Gutter(QWidget):
    def __init__(self, view: LogView) -> None:
        super().__init__(view)
        self._view = view

    def paintEvent(self, event: QPaintEvent, /) -> None:
        view, block = self._view, self._view.firstVisibleBlock()
        top = view.blockBoundingGeometry(block).translated(view.contentOffset()).top()
        with QPainter(self) as painter:
            painter.setPen(QColor(colours().muted))
            painter.setFont(view.font())
            while (
                block.isValid()
                and top < self.height()
                and (row := view.row_at(block.blockNumber()))
            ):
                height = view.blockBoundingRect(block).height()
                cell = QRect(0, round(top), self.width() - 8, round(height))
                painter.drawText(cell, Qt.AlignmentFlag.AlignRight, str(row.number or ""))
                top, block = top + height, block.next()
