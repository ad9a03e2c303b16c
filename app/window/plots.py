# pyright: reportMissingTypeStubs=false
"""A run's live plots: its GPUs, or else its CPU and RAM, and its reward."""

import math
from collections.abc import Sequence
from typing import Any

import pyqtgraph
from PySide6.QtCore import QEvent, Qt
from PySide6.QtWidgets import QFrame, QGraphicsScene, QLabel, QWidget

from ...launcher.runs.metrics import Step
from ...launcher.runs.samples import Header, Sample
from .axes import StepAxis, TimeAxis, ValueAxis, round_up
from .theme import colours
from .widgets import column, label, row, tooltip

_GIB = 1 << 30
_SHORTEST_SECONDS = 30

_pg: Any = pyqtgraph  # it has no type annotations


class Plot(QWidget):
    """Curves over one x axis. None is drawn as a gap."""

    def __init__(self, title: str, unit: str, *, over_time: bool = True) -> None:
        super().__init__()
        self.xs: list[float] = []
        self.curves: list[list[float]] = []
        self._unit, self._over_time = unit, over_time
        self._lowest = self._highest = 0.0
        self._items: list[Any] = []
        self._latest = label(role="muted", wrap=False)
        axes = {
            "left": ValueAxis("left"),
            "bottom": (TimeAxis if over_time else StepAxis)("bottom"),
        }
        self._canvas = _pg.PlotWidget(axisItems=axes, enableMenu=False)
        self._canvas.scene().setItemIndexMethod(QGraphicsScene.ItemIndexMethod.NoIndex)
        self._canvas.setAccessibleName(title)
        self._canvas.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._canvas.setMouseEnabled(x=False, y=False)
        self._canvas.hideButtons()
        self._canvas.showGrid(y=True, alpha=0.15)
        self._canvas.getPlotItem().layout.setContentsMargins(0, 7, 16, 0)  # for the edge labels
        self._canvas.setMinimumHeight(50)
        heading = row(label(title, "strong", wrap=False), None, self._latest)
        self.setLayout(column(heading, self._canvas, spacing=2))
        self._recolour()

    def reset(self, curves: int, ceiling: float = 0) -> None:
        self.xs, self.curves = [], [[] for _ in range(curves)]
        self._lowest, self._highest = 0, ceiling
        # Reused, never deleted: a scene can keep a pointer to a deleted item, and then crash.
        while len(self._items) < curves:
            self._items.append(self._canvas.plot(connect="finite", antialias=True))
            self._items[-1].setDownsampling(auto=True, method="peak")
        for item in self._items:
            item.setData([], [])
        self._latest.clear()
        self._recolour()

    def extend(self, points: Sequence[tuple[float, Sequence[float | None]]]) -> None:
        if not points:
            return
        for x, values in points:
            self.xs.append(x)
            for curve, value in zip(self.curves, values, strict=True):
                curve.append(value if value is not None and math.isfinite(value) else math.nan)
        first, last = (
            (0, _SHORTEST_SECONDS) if self._over_time else (min(self.xs), min(self.xs) + 1)
        )
        self._canvas.setXRange(first, max(last, max(self.xs)), padding=0)
        for item, curve in zip(self._items, self.curves, strict=False):
            item.setData(self.xs, curve)
        known = [v for curve in self.curves for v in curve[-len(points) :] if not math.isnan(v)]
        self._lowest, self._highest = min([self._lowest, *known]), max([self._highest, *known])
        bottom, top = -round_up(-self._lowest), round_up(self._highest)
        top = top if top > bottom else 1
        self._canvas.setYRange(bottom, top, padding=0)
        self._canvas.getAxis("left").make_room(bottom, top, self.fontMetrics())
        self._latest.setText(self._summary([curve[-1] for curve in self.curves]))

    def _summary(self, values: list[float]) -> str:
        known = sorted({float(f"{value:.3g}") for value in values if not math.isnan(value)})
        if not known:
            return "no reading"
        span = f"{known[0]:g}" + (f" to {known[-1]:g}" if len(known) > 1 else "")
        return f"{span}{self._unit}"

    def _recolour(self) -> None:
        theme = colours()
        self._canvas.setBackground(theme.panel)
        for side in ("left", "bottom"):
            self._canvas.getAxis(side).setPen(theme.muted)
            self._canvas.getAxis(side).setTextPen(theme.muted)
            self._canvas.getAxis(side).setStyle(maxTickLevel=0, hideOverlappingLabels=False)
        for index, item in enumerate(self._items):
            item.setPen(_pg.mkPen(_series_colour(index), width=1))

    def changeEvent(self, event: QEvent, /) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange and hasattr(self, "_canvas"):
            self._recolour()


class RunPlots(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self.reward = Plot("Reward by step", "", over_time=False)
        self.gpu_use = Plot("GPU use, %", "%")
        self.gpu_memory = Plot("GPU memory, GiB", " GiB")
        self.cpu = Plot("CPU, % of one core", "%")
        self.ram = Plot("RAM, GiB", " GiB")
        self.ram.setToolTip(tooltip("Resident memory, added up over the run's processes."))
        self.note = label(role="muted")
        self._legend = QLabel(wordWrap=True, textFormat=Qt.TextFormat.RichText)
        self._plots = (self.reward, self.gpu_use, self.gpu_memory, self.cpu, self.ram)
        layout = column(*self._plots, self._legend, self.note, margin=10)
        for plot in self._plots:
            layout.setStretchFactor(plot, 1)
        self.setLayout(layout)
        self.reset()

    def reset(self) -> None:
        self._header: Header | None = None
        for widget in (*self._plots, self._legend):
            widget.hide()
        self.reward.reset(1)
        self.note.setText("No readings yet.")
        self.note.show()

    def add_steps(self, steps: Sequence[Step]) -> None:
        self.reward.extend(
            [(step.number, [step.reward]) for step in steps if step.reward is not None]
        )
        self.reward.setVisible(bool(self.reward.xs))

    def add_samples(self, header: Header, samples: Sequence[Sample], started: float) -> None:
        if self._header is None:
            self._begin(header)
        timed = [(sample.time - started, sample) for sample in samples]
        if header.cards:
            self.gpu_use.extend([(t, [gpu.use_percent for gpu in s.gpus]) for t, s in timed])
            self.gpu_memory.extend(
                [(t, [_gib(gpu.memory_bytes) for gpu in s.gpus]) for t, s in timed]
            )
        else:
            self.cpu.extend([(t, [sample.cpu_percent]) for t, sample in timed])
            self.ram.extend([(t, [_gib(sample.ram_bytes)]) for t, sample in timed])

    def _begin(self, header: Header) -> None:
        self._header, cards = header, header.cards
        self.gpu_use.reset(len(cards), 100)
        self.gpu_memory.reset(
            len(cards), max((_gib(c.memory_bytes) or 0 for c in cards), default=0)
        )
        self.cpu.reset(1, 100)
        self.ram.reset(1, 1)
        for widget in (self.gpu_use, self.gpu_memory, self._legend):
            widget.setVisible(bool(cards))
        for widget in (self.cpu, self.ram, self.note):
            widget.setVisible(not cards)
        self.note.setText(f"{header.why_no_gpus} These are the run's CPU and RAM instead.")
        keys = (
            f'<span style="color: {_series_colour(at)}">●</span>&nbsp;GPU&nbsp;{card.index:d}'
            for at, card in enumerate(cards)
        )
        self._legend.setText(" &nbsp; ".join(keys))
        self._legend.setToolTip(tooltip("\n".join(f"GPU {c.index}: {c.name}" for c in cards)))


def _gib(number_of_bytes: int | None) -> float | None:
    return None if number_of_bytes is None else number_of_bytes / _GIB


def _series_colour(index: int) -> str:
    series = colours().series
    return series[index % len(series)]
