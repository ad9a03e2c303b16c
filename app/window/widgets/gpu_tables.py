"""Shows GPUs, and the processes on them, read once a second for as long as they are on show."""

import threading
import time
from collections.abc import Collection
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QTimer, Signal
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QWidget

from ....launcher.host.gpus import GpuReader, GpuState, NoGpus
from ....launcher.monitoring.gpu_processes import GpuProcessInfo, gpu_processes
from ....launcher.supervision.attendance import attended_runs
from ...text.gpu_wording import GPU_COLUMNS, PROCESS_COLUMNS, gpu_row, process_row
from .background import UiDispatcher
from .controls import Notice, Tone, column, label
from .table import Table

_INTERVAL_SECONDS = 1.0
_SLOW_MS = 5000
_TONES: dict[str, Tone] = {"lost": "bad", "Xid": "bad", "slowed": "warning"}


class Look(NamedTuple):
    time: float
    states: list[GpuState]
    gpu_processes: list[GpuProcessInfo]


class GpuTables(QWidget):
    looked = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.only: Collection[str | None] | None = None  # the UUIDs to show
        self.notice = Notice()
        self.gpus, self.processes = (
            Table("GPUs", GPU_COLUMNS, _TONES),
            Table("Processes", PROCESS_COLUMNS),
        )
        self._idle = label("No process is listed on these GPUs.", "muted")
        self._xids: dict[int, int] = {}
        self._dispatcher, self._is_hidden = UiDispatcher(self), threading.Event()
        self._slow = QTimer(self, singleShot=True, interval=_SLOW_MS)
        self._slow.timeout.connect(
            partial(
                self.notice.say, "The driver is slow to answer. These readings are old.", "warning"
            )
        )
        self.setLayout(column(self.notice, self.gpus, self.processes, self._idle, None))
        for widget in (self.gpus, self.processes, self._idle):
            widget.hide()

    def showEvent(self, event: QShowEvent, /) -> None:
        self._is_hidden = threading.Event()
        threading.Thread(target=self._follow, args=(self._is_hidden,), daemon=True).start()
        self._slow.start()

    def hideEvent(self, event: QHideEvent, /) -> None:
        self._is_hidden.set()
        self._slow.stop()

    def _follow(self, is_hidden: threading.Event) -> None:
        try:
            with GpuReader() as reader:
                reader.listen_for_xids(reader.gpus)
                while not is_hidden.is_set():
                    states = list(map(reader.state, reader.gpus))
                    self._dispatcher.post(
                        partial(
                            self._show,
                            Look(time.time(), states, gpu_processes(states, attended_runs())),
                        )
                    )
                    is_hidden.wait(_INTERVAL_SECONDS)
        except NoGpus as reason:
            self._dispatcher.post(self._slow.stop)
            self._dispatcher.post(
                partial(
                    self.notice.say,
                    f"{reason} Runs here use the CPU, and their pages plot CPU and RAM.",
                    "neutral",
                )
            )

    def _show(self, look: Look) -> None:
        self._slow.start()
        self.notice.hide()
        self._xids |= {
            state.gpu.index: state.reading.xid for state in look.states if state.reading.xid
        }
        states = [
            state for state in look.states if self.only is None or state.gpu.uuid in self.only
        ]
        indices = {state.gpu.index for state in states}
        self.gpus.show_rows(
            [gpu_row(state.gpu, state.reading, self._xids.get(state.gpu.index)) for state in states]
        )
        self.processes.show_rows(
            [process_row(item) for item in look.gpu_processes if item.gpu in indices]
        )
        for table in (self.gpus, self.processes):
            table.setVisible(bool(table.rows))
            table.fit_rows()
        self._idle.setVisible(not self.processes.rows)
        self.looked.emit(look)
