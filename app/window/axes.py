# pyright: reportMissingTypeStubs=false
"""Axes with few, round ticks, which stay readable when a plot is small."""

import math
from typing import Any

import pyqtgraph
from PySide6.QtCore import QRectF
from PySide6.QtGui import QFontMetrics

from .. import wording

_PIXELS_A_TICK = 70
_PIXELS_FOR_THREE_LABELS = 44
_LABEL_OVERHANG = 12
_LABEL_GAP = 10
_USUAL_LABEL = "0.00"  # so that stacked plots line up
_ROUND_FIGURES = (1, 1.2, 1.6, 2, 2.4, 3, 4, 5, 6, 8, 10)  # their halves are round too
_ROUND_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400)

_pg: Any = pyqtgraph  # it has no type annotations


def round_up(value: float, figures: tuple[float, ...] = _ROUND_FIGURES) -> float:
    if value <= 0:
        return 0
    exponent = math.floor(math.log10(value))
    candidates = (float(f"{figure}e{exponent}") for figure in figures)
    return next((candidate for candidate in candidates if candidate >= value), value)


class ValueAxis(_pg.AxisItem):
    """Labels both ends, and the middle where there is room."""

    def make_room(self, bottom: float, top: float, font: QFontMetrics) -> None:
        labels = [_USUAL_LABEL, *self.tickStrings([bottom, (bottom + top) / 2, top], 1, 1)]
        width = max(map(font.horizontalAdvance, labels)) + _LABEL_GAP
        self.setWidth(width)

    def boundingRect(self) -> QRectF:
        """pyqtgraph drops a label that leaves this area, and with a grid it allows no margin."""
        area: QRectF = _pg.AxisItem.boundingRect(self)
        return area.adjusted(0, -_LABEL_OVERHANG, 0, _LABEL_OVERHANG)

    def tickValues(
        self, minVal: float, maxVal: float, size: float
    ) -> list[tuple[float, list[float]]]:
        middle = [(minVal + maxVal) / 2] if size >= _PIXELS_FOR_THREE_LABELS else []
        return [(maxVal - minVal, [minVal, *middle, maxVal])]

    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        return [f"{value + 0.0:g}" for value in values]  # adding zero drops the sign of -0.0


class StepAxis(_pg.AxisItem):
    def tickSpacing(self, minVal: float, maxVal: float, size: float) -> list[tuple[float, float]]:
        return [(max(1, round_up(_least_spacing(maxVal - minVal, size), (1, 2, 5, 10))), 0)]


class TimeAxis(_pg.AxisItem):
    def tickStrings(self, values: list[float], scale: float, spacing: float) -> list[str]:
        return [wording.duration(value).removesuffix(" 00s") for value in values]

    def tickSpacing(self, minVal: float, maxVal: float, size: float) -> list[tuple[float, float]]:
        least = _least_spacing(maxVal - minVal, size)
        return [(next((step for step in _ROUND_SECONDS if step >= least), least), 0)]


def _least_spacing(span: float, pixels: float) -> float:
    return span / max(1.0, pixels / _PIXELS_A_TICK)
