"""Reads NVIDIA GPUs through NVML. A reading that the driver does not give is None, never zero."""

from __future__ import annotations

import importlib
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, Self

_REASONS = {
    "NVML_ERROR_LIBRARY_NOT_FOUND": "No NVIDIA driver is installed (libnvidia-ml.so.1 is missing).",
    "NVML_ERROR_DRIVER_NOT_LOADED": "The NVIDIA driver is installed but not loaded.",
    "NVML_ERROR_LIB_RM_VERSION_MISMATCH": "The NVIDIA driver was upgraded and needs a reboot.",
    "NVML_ERROR_NO_PERMISSION": "This user may not open the NVIDIA devices.",
}
_SLOWDOWNS = {0x40: "heat", 0x20: "heat", 0x80: "the power brake", 0x8: "a hardware slowdown"}
_IDLE_BYTES = 1 << 30  # a desktop holds some
_RECENT_SECONDS = 3


class NoGpus(Exception):
    """Says why there is nothing to read."""


@dataclass(frozen=True)
class Gpu:
    index: int  # as nvidia-smi counts; it can change at a reboot
    uuid: str | None
    name: str | None
    memory_bytes: int | None


@dataclass(frozen=True)
class Reading:
    use_percent: int | None
    memory_bytes: int | None
    power_watts: float | None
    celsius: int | None = None
    throttled_by: str | None = None  # only a slowdown that deserves a warning
    xid: int | None = None  # a problem that the driver reported since the last reading

    @property
    def is_silent(self) -> bool:
        return self.use_percent is None and self.memory_bytes is None and self.power_watts is None


class GpuProcess(NamedTuple):
    pid: int  # in a container this may be the host's, so nothing is ever signalled by it
    memory_bytes: int | None


@dataclass(frozen=True)
class GpuState:
    gpu: Gpu
    reading: Reading
    processes: tuple[GpuProcess, ...]

    @property
    def is_busy(self) -> bool:
        """WSL lists no processes, so memory counts too. A silent GPU is not free."""
        most = max(_IDLE_BYTES, (self.gpu.memory_bytes or 0) // 20)
        return (
            self.reading.is_silent
            or bool(self.processes)
            or (self.reading.memory_bytes or 0) > most
        )


class GpuSnapshot(NamedTuple):
    gpus: list[GpuState]
    why_none: str | None = None


class GpuReader:
    """Any call can block for seconds, so none belongs on the UI thread."""

    def __init__(self) -> None:
        self._nvml: Any = importlib.import_module("pynvml")  # untyped, and slow to import
        try:
            self._nvml.nvmlInit()
        except self._nvml.NVMLError as error:
            known = (
                why for name, why in _REASONS.items() if error.value == getattr(self._nvml, name)
            )
            raise NoGpus(next(known, f"The NVIDIA driver did not start: {error}.")) from None
        indices = range(self._ask("nvmlDeviceGetCount") or 0)
        self._handles = [self._ask("nvmlDeviceGetHandleByIndex", index) for index in indices]
        self._lost = {index for index in indices if self._handles[index] is None}
        self._events: Any = None
        self._xids: dict[int, int] = {}
        self.gpus = [self._describe(index) for index in indices]
        if not self.gpus:
            self.close()
            raise NoGpus("The NVIDIA driver reports no GPU.")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._ask("nvmlShutdown")

    def listen_for_xids(self, gpus: list[Gpu]) -> None:
        """Subscribes to the driver's errors. Earlier ones are not delivered."""
        self._events = self._ask("nvmlEventSetCreate")
        for gpu in gpus if self._events else ():
            self._ask_gpu(
                gpu.index,
                "nvmlDeviceRegisterEvents",
                self._nvml.nvmlEventTypeXidCriticalError,
                self._events,
            )

    def _xid(self, gpu: Gpu) -> int | None:
        if self._events and (event := self._ask("nvmlEventSetWait_v2", self._events, 0)):
            index = self._ask("nvmlDeviceGetIndex", event.device)
            self._xids[gpu.index if index is None else index] = event.eventData
        return self._xids.pop(gpu.index, None)

    def read(self, gpu: Gpu) -> Reading:
        use = self._ask_gpu(gpu.index, "nvmlDeviceGetUtilizationRates")
        memory = self._memory(gpu.index)
        milliwatts = self._ask_gpu(gpu.index, "nvmlDeviceGetPowerUsage")
        events = self._ask_gpu(gpu.index, "nvmlDeviceGetCurrentClocksEventReasons")
        if events is None:
            events = self._ask_gpu(gpu.index, "nvmlDeviceGetCurrentClocksThrottleReasons")
        return Reading(
            None if use is None else use.gpu,
            None if memory is None else memory.used,
            None if milliwatts is None else milliwatts / 1000,
            self._ask_gpu(gpu.index, "nvmlDeviceGetTemperature", self._nvml.NVML_TEMPERATURE_GPU),
            next((why for bit, why in _SLOWDOWNS.items() if (events or 0) & bit), None),
            self._xid(gpu),
        )

    def state(self, gpu: Gpu) -> GpuState:
        listed = self._ask_gpu(gpu.index, "nvmlDeviceGetComputeRunningProcesses_v3")
        if listed is None:
            listed = self._ask_gpu(gpu.index, "nvmlDeviceGetComputeRunningProcesses_v2") or ()
        processes = tuple(GpuProcess(item.pid, item.usedGpuMemory) for item in listed)
        return GpuState(gpu, self.read(gpu), processes)

    def _describe(self, index: int) -> Gpu:
        memory = self._memory(index)
        uuid = self._ask_gpu(index, "nvmlDeviceGetUUID")
        name = self._ask_gpu(index, "nvmlDeviceGetName")
        return Gpu(index, uuid, name, None if memory is None else memory.total)

    def _memory(self, index: int) -> Any:
        # Version 2 leaves the driver's reserve out of `used`, but older drivers lack it.
        memory = self._ask_gpu(index, "nvmlDeviceGetMemoryInfo", self._nvml.nvmlMemory_v2)
        memory = memory or self._ask_gpu(index, "nvmlDeviceGetMemoryInfo")
        return memory if memory and memory.total else None  # shared-memory GPUs report 0

    def _ask(self, function: str, *arguments: Any) -> Any:
        with suppress(self._nvml.NVMLError):
            return getattr(self._nvml, function)(*arguments)
        return None

    def _ask_gpu(self, index: int, function: str, *arguments: Any) -> Any:
        if index in self._lost:
            return None
        try:
            return getattr(self._nvml, function)(self._handles[index], *arguments)
        except self._nvml.NVMLError as error:
            if error.value == self._nvml.NVML_ERROR_GPU_IS_LOST:
                self._lost.add(index)
        except UnicodeDecodeError:
            pass
        return None


def snapshot() -> GpuSnapshot:
    try:
        with GpuReader() as reader:
            return GpuSnapshot(list(map(reader.state, reader.gpus)))
    except NoGpus as reason:
        return GpuSnapshot([], str(reason))


def recent_snapshot() -> GpuSnapshot:
    """Returns a snapshot that may be a few seconds old, since checks run at every edit."""
    return _snapshot_in(int(time.monotonic() / _RECENT_SECONDS))


@lru_cache(maxsize=1)
def _snapshot_in(_period: int) -> GpuSnapshot:
    return snapshot()


def visible_gpus(gpus: list[Gpu], cuda_visible_devices: str | None) -> list[Gpu]:
    """Returns the GPUs that CUDA gives a process: an entry that names none ends the list."""
    if cuda_visible_devices is None:
        return gpus
    visible: list[Gpu] = []
    for entry in (part.strip() for part in cuda_visible_devices.split(",")):
        if entry.startswith("MIG-"):
            return gpus  # a slice of one of them, and its id does not say which
        named = [
            gpu
            for gpu in gpus
            if entry == str(gpu.index)
            or (entry.startswith("GPU-") and (gpu.uuid or "").startswith(entry))
        ]
        if len(named) != 1 or named[0] in visible:
            break
        visible += named
    return visible
