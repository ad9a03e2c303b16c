"""Shows all of the machine's GPUs, and what they did in the last hour."""

import time

import numpy as np
from PySide6.QtWidgets import QWidget

from ....launcher.host.gpus import Gpu
from ....launcher.monitoring.metrics.columns import Columns, Numbers
from ....launcher.monitoring.metrics.readings import GPU_FIELDS, Readings, ReadingsReader
from ....launcher.runs.samples import Header
from ....launcher.runs.store import RunStore
from ..widgets.background import Background
from ..widgets.chart_stack import ChartStack
from ..widgets.controls import column, frame, label, row, scrolling
from ..widgets.gpu_tables import GpuTables, Look
from .run.timeline import gpu_panels

_HISTORY_SECONDS = 3600
_LONGEST_GAP = 5
_RUN_COLUMNS = 5


class GpusPage(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.tables, self.stack = GpuTables(), ChartStack()
        self._columns: Columns | None = None
        self._earlier: Numbers | None = None
        self._card = frame(column(self.stack, margin=8), "card")
        self._card.hide()
        self.tables.looked.connect(self._take)
        halves = row(spacing=16)
        halves.addWidget(scrolling(self.tables), 6)
        halves.addWidget(self._card, 5)
        layout = column(label("GPUs", "title"), margin=16, spacing=10)
        layout.addLayout(halves, 1)
        self.setLayout(layout)

    def _take(self, look: Look) -> None:
        gpus = [state.gpu for state in look.states]
        values = [getattr(state.reading, field) for state in look.states for field in GPU_FIELDS]
        is_continued = (
            self._columns
            and look.time - self._columns.view[0, -1] < _LONGEST_GAP
            and len(self._columns.view) == _RUN_COLUMNS + len(values)
        )
        if not self._columns or not is_continued:
            self._columns, self._earlier = Columns(_RUN_COLUMNS + len(values)), None
            Background(self).run(lambda: _recorded_by_runs(gpus, look.time), self._take_earlier)
        self._columns.extend([[look.time, *[None] * (_RUN_COLUMNS - 1), *values]])
        table = (
            self._columns.view
            if self._earlier is None
            else np.hstack([self._earlier, self._columns.view])
        )
        readings = Readings(Header(gpus, None), table[:, table[0] > look.time - _HISTORY_SECONDS])
        self.stack.show_legend([f"GPU {gpu.index}" for gpu in gpus])
        self.stack.show_panels(gpu_panels(readings, readings.times - look.time))
        self._card.show()

    def _take_earlier(self, table: Numbers) -> None:
        self._earlier = table if self._columns and len(table) == len(self._columns.view) else None


def _recorded_by_runs(gpus: list[Gpu], until: float) -> Numbers:
    """Returns what supervisors recorded meanwhile, on one grid of times, with gaps elsewhere."""
    times = np.arange(until - _HISTORY_SECONDS, until, 2.0)
    table = np.full((_RUN_COLUMNS + len(GPU_FIELDS) * len(gpus), len(times)), np.nan)
    table[0], places = times, {gpu.uuid: at for at, gpu in enumerate(gpus)}
    for run in RunStore().listing().runs:
        if run.status == "running" or (
            run.state.ending and time.time() - run.state.ending.time < _HISTORY_SECONDS
        ):
            own = ReadingsReader(run.folder).read()
            for at, gpu in enumerate(own.gpus if len(own.times) else ()):
                during = (times >= own.times[0]) & (times <= own.times[-1])
                for offset, field in enumerate(GPU_FIELDS if gpu.uuid in places else ()):
                    line = _RUN_COLUMNS + len(GPU_FIELDS) * places[gpu.uuid] + offset
                    table[line, during] = np.interp(
                        times[during], own.times, own.of_gpus(field)[at]
                    )
    known = np.flatnonzero(np.isfinite(table[_RUN_COLUMNS:]).any(axis=0))
    return table[:, known[0] :] if len(known) else table[:, :0]
