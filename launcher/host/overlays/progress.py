"""Tells from pip's output how far an install has got."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ....triage.core.package_names import normalized
from .pip import BYTES_LINE, WHEEL_LINE
from .plan import Wheel

_DOWNLOAD_SHARE = 0.9  # the rest is for unpacking
_ASSUMED_BYTES = 1 << 20


class InstallProgress(NamedTuple):
    fraction: float
    text: str


OnProgress = Callable[[InstallProgress], object]


class PipProgress:
    def __init__(self, wheels: Sequence[Wheel], on_progress: OnProgress) -> None:
        self._waiting, self._on_progress = {wheel.name: wheel for wheel in wheels}, on_progress
        self._total = sum(map(_weight, wheels))
        self._current: Wheel | None = None

    def follow(self, line: str) -> None:
        found = WHEEL_LINE.search(line)
        name = normalized(found["name"]) if found and not found["metadata"] else ""
        if wheel := self._waiting.pop(name, None):
            self._current = wheel
            self._report(wheel, 0)
        elif self._current and (received := BYTES_LINE.match(line)) and int(received["total"]):
            self._report(self._current, int(received["done"]) / int(received["total"]))
        elif line.startswith("Installing collected"):
            self._on_progress(InstallProgress(_DOWNLOAD_SHARE, "Unpacking"))

    def _report(self, wheel: Wheel, fraction_of_wheel: float) -> None:
        left = sum(map(_weight, self._waiting.values())) + _weight(wheel) * (1 - fraction_of_wheel)
        fraction = _DOWNLOAD_SHARE * (1 - left / self._total)
        self._on_progress(InstallProgress(fraction, f"Downloading {wheel.name} {wheel.version}"))


def _weight(wheel: Wheel) -> int:
    return wheel.size or _ASSUMED_BYTES
