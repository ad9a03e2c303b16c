"""A run's metrics and readings on one axis, tied to its log."""

import numpy as np
from PySide6.QtCore import Signal

from ....launcher.metrics.collecting import Series
from ....launcher.metrics.columns import Numbers
from ....launcher.metrics.readings import Readings
from .chart import Curve, Mark, Panel
from .metric_plots import MetricPlots
from .run_feed import News

_GIB = 1 / (1 << 30)


def gpu_panels(readings: Readings, xs: Numbers) -> list[Panel]:
    def panel(title: str, field: str, unit: str, scale: float, ceiling: float) -> Panel:
        return Panel(
            title,
            [Curve(xs, ys, at) for at, ys in enumerate(readings.of_gpus(field))],
            unit,
            scale,
            ceiling,
        )

    capacity = max(card.memory_bytes or 0 for card in readings.cards) * _GIB
    return [
        panel("GPU use", "use_percent", "%", 1, 100),
        panel("GPU memory", "memory_bytes", " GiB", _GIB, capacity),
        panel("GPU power", "power_watts", " W", 1, 100),
        panel("GPU temperature", "celsius", " °C", 1, 100),
    ]


class Timeline(MetricPlots):
    offset_chosen = Signal(object)

    def __init__(self) -> None:
        super().__init__(is_time=True)
        self._news: News | None = None
        self.changed.connect(self._draw)
        self.stack.clicked.connect(self._go_to_log)

    def take(self, news: News | None) -> None:
        old, self._news = self._news, news
        if not news or not old:
            self.stack.reset()
        elif news.metrics is old.metrics and _extent(news) == _extent(old):
            return
        self._draw()

    def _pacer(self) -> Series | None:
        """The metric that ties steps to times."""
        return (
            max(self._news.metrics.values(), key=lambda series: len(series.steps), default=None)
            if self._news
            else None
        )

    def _xs(self, times: Numbers) -> Numbers:
        if self.stack.is_time or not (pacer := self._pacer()):
            return times - (self._news.run.started if self._news else 0)
        return np.interp(times, np.fmax.accumulate(pacer.times), pacer.steps)

    def _draw(self) -> None:
        news = self._news
        if not news:
            self.stack.show_panels([])
            return
        readings, self.exported = news.readings, news.metrics
        panels, xs = (
            self.metric_panels([(news.metrics, news.run.started)]),
            self._xs(readings.times),
        )
        if readings.cards:
            panels[1:1] = (gpus := gpu_panels(readings, xs))[:2]  # the reward, then what costs most
            panels += gpus[2:]
        elif readings.header:
            panels.append(
                Panel("CPU", [Curve(xs, readings.of_run("cpu_percent"))], "% of a core", 1, 100)
            )
            panels.append(Panel("RAM", [Curve(xs, readings.of_run("ram_bytes"))], " GiB", _GIB, 1))
        why = readings.header.why_no_gpus if readings.header else "No readings yet."
        self.note.setText(
            "It runs on a cluster, whose GPUs are not read."
            if news.run.settings.ray_address
            else why or ""
        )
        self.note.setVisible(bool(self.note.text()))
        self.stack.show_legend([f"GPU {card.index}" for card in readings.cards])
        places = self._xs(np.array([moment.time for moment in news.moments])).tolist()
        self.stack.show_panels(
            panels,
            [
                Mark(x, moment.tone, moment.text)
                for x, moment in zip(places, news.moments, strict=True)
            ],
        )

    def _go_to_log(self, x: float) -> None:
        if not (news := self._news):
            return
        pacer, moment = self._pacer(), x + news.run.started
        if pacer:
            along = pacer.times - news.run.started if self.stack.is_time else pacer.steps
            at = int(np.abs(along - x).argmin())
            is_near = not self.stack.is_time or abs(along[at] - x) < 1
            if is_near and not np.isnan(pacer.offsets[at]):
                self.offset_chosen.emit(int(pacer.offsets[at]))
                return
            moment = moment if self.stack.is_time else float(pacer.times[at])
        self.offset_chosen.emit(news.readings.offset_at(moment))

    def show_offset(self, offset: int) -> None:
        pacer = None if self.stack.is_time else self._pacer()
        if pacer and (known := ~np.isnan(pacer.offsets)).any():
            self.stack.pin(float(np.interp(offset, pacer.offsets[known], pacer.steps[known])))
        elif self._news and len(self._news.readings.times):
            self.stack.pin(float(self._xs(self._news.readings.times_at(np.array([offset])))[0]))


def _extent(news: News) -> object:
    return len(news.readings.times), news.moments, news.run.status
