"""Reads resources/combinations.toml, the versions and machines that are known to fail together."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, field

from .data_files import Table, read_data_file
from .findings import Kind, Safety

# torch's wheels bring these libraries as packages, and a log names them by their banners.
_WHEELS = {"nccl": ("nvidia-nccl-cu12", "nvidia-nccl-cu13"), "cublas": ("nvidia-cublas-cu12",)}


class Way(Table, frozen=True):
    """Describes one way out of a combination."""

    title: str
    detail: str
    safety: Safety = "manual"
    install: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict[str, str])


class Combination(Table, frozen=True):
    id: str
    kind: Kind
    title: str
    explanation: str
    sources: Annotated[tuple[str, ...], Meta(min_length=1)]
    symptoms: Annotated[tuple[str, ...], Meta(min_length=1)]
    example: str
    fixes: Annotated[tuple[Way, ...], Meta(min_length=1)] = field(name="fix")
    in_traceback: tuple[str, ...] = ()
    signs: tuple[str, ...] = ()
    versions: dict[str, str] = field(default_factory=dict[str, str])
    gpus: tuple[str, ...] = ()
    wsl: bool = False
    unconfirmed: Literal["apply", "suggest", "skip"] = "skip"
    warn_from_gpus: int | None = None  # a check warns a run that has at least this many


class _File(Table, frozen=True):
    format: Literal[1]
    combination: tuple[Combination, ...]


@cache
def combinations() -> tuple[Combination, ...]:
    return read_data_file("combinations.toml", _File).combination


@dataclass(frozen=True)
class Setup:
    """Holds what is known of the software and the machine. What is empty or None is not."""

    versions: Mapping[str, str]
    gpus: tuple[str, ...] = ()
    is_wsl: bool | None = None

    def version_of(self, name: str) -> str | None:
        found = map(self.versions.get, (name, *_WHEELS.get(name, ())))
        return next(filter(None, found), None)

    def versions_for(self, combination: Combination) -> dict[str, str]:
        found = {name: self.version_of(name) for name in combination.versions}
        return {name: version for name, version in found.items() if version}


class Condition(NamedTuple):
    subject: str  # such as "the GPU"
    holds: bool | None


def conditions_of(combination: Combination, setup: Setup) -> list[Condition]:
    from .version_ranges import is_within  # slow to load

    found = [
        Condition(f"the version of {name}", is_within(setup.version_of(name), limits))
        for name, limits in combination.versions.items()
    ]
    if combination.gpus:
        pattern = rf"\b(?:{'|'.join(combination.gpus)})(?!\d)"
        fits = any(re.search(pattern, name) for name in setup.gpus)
        found.append(Condition("the GPU", fits if setup.gpus else None))
    if combination.wsl:
        found.append(Condition("whether it ran under WSL", setup.is_wsl))
    return found
