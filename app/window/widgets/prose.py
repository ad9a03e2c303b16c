"""Shows a finding's plain text, with its code spans and fenced blocks set as code."""

import html
import re
from functools import partial

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QTextOption
from PySide6.QtWidgets import QFrame, QSizePolicy, QTextEdit, QVBoxLayout

from ....triage.core.secrets import Masker
from .controls import column, copy_button, frame, row
from .theme import monospace

_FENCED = re.compile(r"^```\w*\n(.*?)\n```$", re.DOTALL | re.MULTILINE)

masked = Masker()


class Text(QTextEdit):
    """Shows selectable text, as tall as it needs to be.

    Unlike a label, it can break a long path.
    """

    def __init__(self, markup: str) -> None:
        super().__init__(readOnly=True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setStyleSheet("QTextEdit { background: transparent; }")
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        policy.setHeightForWidth(True)
        self.setSizePolicy(policy)
        self.document().setDocumentMargin(0)
        self.setHtml(markup)
        self._measured = self.document().clone(self)

    def heightForWidth(self, width: int, /) -> int:
        self._measured.setTextWidth(width)
        return int(self._measured.size().height()) + 1

    def sizeHint(self) -> QSize:
        return QSize(300, self.heightForWidth(300))

    def minimumSizeHint(self) -> QSize:
        return QSize(40, self.fontMetrics().height())


def code_markup(text: str, style: str = "") -> str:
    font = monospace()
    face = f"font-family: '{font.family()}'; font-size: {font.pointSizeF()}pt"
    return f'<span style="{face}; white-space: pre-wrap; {style}">{html.escape(text)}</span>'


def code(text: str) -> Text:
    return Text(code_markup(masked(text)))


def prose(text: str) -> QVBoxLayout:
    layout = column(spacing=6)
    for index, part in enumerate(_FENCED.split(masked(text))):
        if index % 2:
            copy = copy_button("Copy", partial(str, part), "link")
            inside = row(code(part), column(copy, None), margin=8)
            inside.setStretch(0, 1)
            layout.addWidget(frame(inside, "card"))
        elif part.strip():
            layout.addWidget(Text(_paragraphs(part.strip())))
    return layout


def _paragraphs(text: str) -> str:
    rows: list[str] = []
    for number, line in enumerate(filter(None, text.split("\n"))):
        pieces = re.split(r"`([^`]+)`", line)
        inside = "".join(
            code_markup(p) if at % 2 else html.escape(p) for at, p in enumerate(pieces)
        )
        hanging = "margin-left: 10px; text-indent: -10px;" if line.startswith("• ") else ""
        rows.append(f'<p style="margin: {6 if number else 0}px 0 0 0; {hanging}">{inside}</p>')
    return "".join(rows)
