"""Reads NVIDIA GPUs through NVML. A reading that the driver does not give is None, never zero."""

from __future__ import annotations

import importlib
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

_REASONS = {
    "NVML_ERROR_LIBRARY_NOT_FOUND": "No NVIDIA driver is installed (libnvidia-ml.so.1 is missing).",
    "NVML_ERROR_DRIVER_NOT_LOADED": "The NVIDIA driver is installed but not loaded.",
    "NVML_ERROR_LIB_RM_VERSION_MISMATCH": "The NVIDIA driver was upgraded and needs a reboot.",
    "NVML_ERROR_NO_PERMISSION": "This user may not open the NVIDIA devices.",
}


class NoGpus(Exception):
    """Says why there is nothing to read."""


@dataclass(frozen=True)
class Card:
    index: int  # as nvidia-smi counts; it can change at a reboot
    uuid: str | None
    name: str | None
    memory_bytes: int | None


@dataclass(frozen=True)
class Reading:
    use_percent: int | None
    memory_bytes: int | None
    power_watts: float | None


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
        self.cards = [self._describe(index) for index in indices]
        if not self.cards:
            self.close()
            raise NoGpus("The NVIDIA driver reports no GPU.")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._ask("nvmlShutdown")

    def read(self, card: Card) -> Reading:
        use = self._ask_card(card.index, "nvmlDeviceGetUtilizationRates")
        memory = self._memory(card.index)
        milliwatts = self._ask_card(card.index, "nvmlDeviceGetPowerUsage")
        return Reading(
            None if use is None else use.gpu,
            None if memory is None else memory.used,
            None if milliwatts is None else milliwatts / 1000,
        )

    def _describe(self, index: int) -> Card:
        memory = self._memory(index)
        uuid = self._ask_card(index, "nvmlDeviceGetUUID")
        name = self._ask_card(index, "nvmlDeviceGetName")
        return Card(index, uuid, name, None if memory is None else memory.total)

    def _memory(self, index: int) -> Any:
        # Version 2 leaves the driver's reserve out of `used`, but older drivers lack it.
        memory = self._ask_card(index, "nvmlDeviceGetMemoryInfo", self._nvml.nvmlMemory_v2)
        memory = memory or self._ask_card(index, "nvmlDeviceGetMemoryInfo")
        return memory if memory and memory.total else None  # shared-memory GPUs report 0

    def _ask(self, function: str, *arguments: Any) -> Any:
        with suppress(self._nvml.NVMLError):
            return getattr(self._nvml, function)(*arguments)
        return None

    def _ask_card(self, index: int, function: str, *arguments: Any) -> Any:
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


def find_cards() -> tuple[list[Card], str | None]:
    """This machine's cards, or the reason why there are none."""
    try:
        with GpuReader() as reader:
            return reader.cards, None
    except NoGpus as reason:
        return [], str(reason)


def visible_cards(cards: list[Card], cuda_visible_devices: str | None) -> list[Card]:
    """The cards that CUDA gives a process: an entry that names none ends the list."""
    if cuda_visible_devices is None:
        return cards
    visible: list[Card] = []
    for entry in (part.strip() for part in cuda_visible_devices.split(",")):
        if entry.startswith("MIG-"):
            return cards  # a slice of one of them, and its id does not say which
        named = [
            card
            for card in cards
            if entry == str(card.index)
            or (entry.startswith("GPU-") and (card.uuid or "").startswith(entry))
        ]
        if len(named) != 1 or named[0] in visible:
            break
        visible += named
    return visible
