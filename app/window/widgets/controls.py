"""Defines small parts that every page uses. Text from logs and settings is never taken for HTML."""

import html
from collections.abc import Callable
from pathlib import Path
from typing import Literal, TypeVar

from PySide6.QtCore import QMimeData, Qt, QTimer
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import (
    QApplication,
    QBoxLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

Tone = Literal["neutral", "accent", "good", "warning", "bad"]
Item = QWidget | QLayout | None  # None is stretchable space
Box = TypeVar("Box", bound=QBoxLayout)

_COPIED_MS = 1500


def label(text: str = "", variant: str = "", *, wrap: bool = True) -> QLabel:
    made = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    made.setProperty("variant", variant)
    if wrap:  # or one long path would widen the entire window
        made.setMinimumWidth(1)
    return made


def button(
    text: str, action: Callable[[], object], variant: str = "", keys: str = ""
) -> QPushButton:
    made = QPushButton(text.replace("&", "&&"))
    made.setProperty("variant", variant)
    made.setCursor(Qt.CursorShape.PointingHandCursor)
    made.clicked.connect(lambda: action())
    if keys:
        QShortcut(QKeySequence(keys), made, made.click)  # a button's own is lost with its text
        made.setToolTip(keys)
    return made


def copy_button(title: str, text: Callable[[], str], variant: str = "") -> QPushButton:
    made = button(title, lambda: copy_from(made, title, text()), variant)
    return made


def copy_from(pressed: QPushButton, title: str, text: str) -> None:
    QApplication.clipboard().setText(text)
    pressed.setMinimumWidth(pressed.width())
    pressed.setText("Copied")
    QTimer.singleShot(_COPIED_MS, pressed, lambda: pressed.setText(title))


def dropped_file(data: QMimeData) -> Path | None:
    return next((Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()), None)


def tooltip(text: str) -> str:
    return f"<p style='white-space: pre-wrap'>{html.escape(text)}</p>"


def restyle(widget: QWidget, name: str, value: object) -> None:
    if widget.property(name) != value:
        widget.setProperty(name, value)
        widget.style().unpolish(widget)
        widget.style().polish(widget)


def row(*items: Item, spacing: int = 8, margin: int = 0) -> QHBoxLayout:
    return _filled(QHBoxLayout(), items, spacing, margin)


def column(*items: Item, spacing: int = 8, margin: int = 0) -> QVBoxLayout:
    return _filled(QVBoxLayout(), items, spacing, margin)


def _filled(box: Box, items: tuple[Item, ...], spacing: int, margin: int) -> Box:
    box.setSpacing(spacing)
    box.setContentsMargins(margin, margin, margin, margin)
    for item in items:
        if item is None:
            box.addStretch()
        elif isinstance(item, QLayout):
            box.addLayout(item)
        else:
            box.addWidget(item)
    return box


def frame(layout: QLayout, variant: str = "") -> QFrame:
    made = QFrame()
    made.setProperty("variant", variant)
    made.setLayout(layout)
    return made


def scrolling(content: QWidget | None = None) -> QScrollArea:
    area = QScrollArea(widgetResizable=True)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)

    def allow_focus(_least: int, most: int) -> None:
        """Text with no button below it could not be reached by keyboard otherwise."""
        area.setFocusPolicy(Qt.FocusPolicy.TabFocus if most else Qt.FocusPolicy.NoFocus)

    area.verticalScrollBar().rangeChanged.connect(allow_focus)
    if content:
        area.setWidget(content)
    return area


def replace_content(area: QScrollArea, content: QWidget) -> None:
    """Deletes the old content later, since it may hold the very button that asked for this."""
    if old := area.takeWidget():
        old.deleteLater()
    area.setWidget(content)


class Badge(QLabel):
    def __init__(self, text: str = "", tone: Tone = "neutral") -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self.setProperty("variant", "badge")
        self.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self.say(text, tone)

    def say(self, text: str, tone: Tone) -> None:
        self.setText(text)
        restyle(self, "tone", tone)


class Notice(QFrame):
    """Shows a message with at most one action, and is hidden while there is none."""

    def __init__(self) -> None:
        super().__init__()
        self.setProperty("variant", "notice")
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        self._label = label()
        self._label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._action: Callable[[], object] | None = None
        self._button = button("", lambda: self._action and self._action(), "link")
        layout = row(self._label, self._button, margin=9)
        layout.setStretch(0, 1)
        self.setLayout(layout)
        self.hide()

    def text(self) -> str:
        return "" if self.isHidden() else self._label.text()

    def say(
        self, text: str, tone: Tone, action: tuple[str, Callable[[], object]] | None = None
    ) -> None:
        self._label.setText(text)
        self._button.setVisible(action is not None)
        if action:
            self._button.setText(action[0].replace("&", "&&"))
            self._action = action[1]
        restyle(self, "tone", tone)
        self.show()

    def complain(self, error: Exception) -> None:
        self.say(str(error), "bad")
