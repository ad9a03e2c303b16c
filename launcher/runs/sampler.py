"""Records a run's GPUs, CPU and RAM once a second."""

import re
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

from ..gpus import Card, GpuReader, NoGpus, visible_cards
from .processes import ProcessId
from .samples import Header, Sample, append_row
from .state import LOG_FILE

_INTERVAL_SECONDS = 1.0


def record_samples(
    folder: Path, supervisor: ProcessId, cuda_visible_devices: str | None, done: threading.Event
) -> None:
    reader = None
    cards: list[Card] = []
    try:
        reader = GpuReader()
        cards = visible_cards(reader.cards, cuda_visible_devices)
        why_none = f"This run has no GPU: CUDA_VISIBLE_DEVICES is {cuda_visible_devices!r}."
    except NoGpus as reason:
        why_none = str(reason)
    append_row(folder, Header(cards, None if cards else why_none))
    usage = _Usage(supervisor)
    while True:
        is_last = done.is_set()  # one after the end, which shows whether the kernel killed it
        readings = [reader.read(card) for card in cards] if reader else []
        with suppress(OSError):  # a full disk costs a sample, not the run
            now, log_bytes = round(time.time(), 2), (folder / LOG_FILE).stat().st_size
            machine = psutil.virtual_memory().available, _oom_kills()
            append_row(folder, Sample(now, log_bytes, *usage.read(), readings, *machine))
        if is_last:
            return
        done.wait(_INTERVAL_SECONDS)


def _oom_kills() -> int | None:
    with suppress(OSError):
        found = re.search(r"^oom_kill (\d+)", Path("/proc/vmstat").read_text(), re.MULTILINE)
        return found and int(found[1])
    return None


class _Usage:
    def __init__(self, supervisor: ProcessId) -> None:
        self._supervisor = supervisor
        self._cpu_seconds: dict[psutil.Process, float] = {}
        self._read_at: float | None = None

    def read(self) -> tuple[float | None, int]:
        """Percent of one core since the last call, and resident bytes, over all its processes."""
        now, resident = time.monotonic(), 0
        cpu_seconds: dict[psutil.Process, float] = {}
        for process in self._supervisor.descendants():
            with suppress(psutil.Error), process.oneshot():
                times = process.cpu_times()
                cpu_seconds[process] = times.user + times.system
                resident += process.memory_info().rss
        used = sum(total - self._cpu_seconds.get(key, 0) for key, total in cpu_seconds.items())
        percent = None if self._read_at is None else round(100 * used / (now - self._read_at), 1)
        self._cpu_seconds, self._read_at = cpu_seconds, now
        return percent, resident
