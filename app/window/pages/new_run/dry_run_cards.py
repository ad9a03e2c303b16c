"""Shows what a dry run measured: the data's lengths, one prompt, the scores and the log."""

from collections.abc import Sequence

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QFrame, QGridLayout, QPlainTextEdit, QWidget

from .....launcher.dry_run.events import Data, Reward
from .....launcher.dry_run.histogram import histogram
from .....launcher.dry_run.result import DryRun
from .....triage.reading.prefixes import strip_escapes
from ....text import dry_run_wording as words
from ...widgets.controls import column, frame, label
from ...widgets.finding_card import folded
from ...widgets.prose import masked
from ...widgets.theme import colours, monospace

_MOST_REWARDS = 40
_SCORES_PER_ROW = 4
_BARS_HEIGHT = 64


def dry_run_cards(result: DryRun) -> list[QWidget]:
    cards: list[QWidget] = [_data_card(data) for data in result.data]
    cards += [_reward_card(result.rewards)] if result.rewards else []
    if result.log.strip():
        log = _text_box(strip_escapes(result.log), "The dry run's log", 240)
        cards.append(frame(folded("The dry run's log", column(log))))
    return cards


def _data_card(data: Data) -> QFrame:
    heading = label(f"{data.name.capitalize()} data", "strong")
    layout = column(heading, label(masked(words.rows_text(data))), spacing=4, margin=12)
    if data.lengths:
        layout.addWidget(_Histogram(data))
        layout.addWidget(label(words.lengths_text(data), "muted"))
    if data.prompt and data.name == "training":
        layout.addWidget(label("One row, as the model sees it", "muted"))
        layout.addWidget(_text_box(data.prompt, "One row, as the model sees it", 110))
    return frame(layout, "card")


def _text_box(text: str, name: str, height: int) -> QPlainTextEdit:
    box = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
    box.setPlainText(masked(text))
    box.setAccessibleName(name)
    box.setFont(monospace())
    box.setFixedHeight(height)
    return box


def _reward_card(rewards: Sequence[Reward]) -> QFrame:
    layout = column(spacing=4, margin=12)
    for reward in rewards[:_MOST_REWARDS]:
        grid = QGridLayout()
        for at, (answer, score) in enumerate(words.score_rows(reward)):
            cell = column(label(score, "strong"), label(answer, "muted"), spacing=0)
            grid.addLayout(cell, *divmod(at, _SCORES_PER_ROW))
        layout.addWidget(label(masked(words.reward_title(reward)), "strong"))
        layout.addWidget(label(masked(words.reward_facts(reward)), "muted"))
        layout.addWidget(frame(column(grid, margin=8), "inset"))
    if more := len(rewards[_MOST_REWARDS:]):
        layout.addWidget(label(f"{more:,} more were tried, and are not shown.", "muted"))
    return frame(layout, "card")


class _Histogram(QWidget):
    def __init__(self, data: Data) -> None:
        super().__init__()
        self._bins, self._limit = histogram(data), data.limit
        self.setFixedHeight(_BARS_HEIGHT + 2 * self.fontMetrics().height() + 2)
        self.setAccessibleName(words.lengths_text(data))

    def paintEvent(self, event: QPaintEvent, /) -> None:
        bins, theme, line = self._bins, colours(), self.fontMetrics().height()
        width, tallest = self.width() / len(bins), max(item.rows for item in bins)
        bottom, centre = line + _BARS_HEIGHT, Qt.AlignmentFlag.AlignHCenter
        with QPainter(self) as painter:
            painter.setPen(QColor(theme.muted))
            for at, item in enumerate(bins):
                if item.rows:
                    height = max(2, item.rows * _BARS_HEIGHT / tallest)
                    bar = QRectF(at * width + 1, bottom - height, width - 2, height)
                    painter.fillRect(bar, QColor(theme.bad if item.is_over else theme.accent))
                    above = QRectF(at * width, bar.top() - line, width, line)
                    painter.drawText(above, centre, f"{item.rows:,}")
            below = QRectF(0, bottom + 2, self.width(), line)
            painter.drawLine(0, bottom, self.width(), bottom)
            painter.drawText(below, Qt.AlignmentFlag.AlignLeft, f"{bins[0].shortest:,}")
            painter.drawText(below, Qt.AlignmentFlag.AlignRight, f"{bins[-1].longest:,} tokens")
            within = sum(not item.is_over for item in bins)
            if 0 < within < len(bins):
                painter.setPen(QPen(QColor(theme.text), 1, Qt.PenStyle.DashLine))
                painter.drawLine(round(within * width), 0, round(within * width), bottom + 2)
                if 1 < within < len(bins) - 2:  # or it would cover the other two numbers
                    place = QRectF((within - 1) * width, bottom + 2, 2 * width, line)
                    painter.drawText(place, centre, f"{self._limit:,}")
