"""Describes a place for results that are slow to make. The caller supplies one."""

from collections.abc import Callable
from typing import Protocol


class Cache(Protocol):
    def __call__(self, name: str, inputs: bytes, make: Callable[[], bytes]) -> bytes:
        """Returns what `make` gives, or what it gave earlier for the same name and inputs."""
        ...


def uncached(name: str, inputs: bytes, make: Callable[[], bytes]) -> bytes:
    """Makes the result each time."""
    return make()
