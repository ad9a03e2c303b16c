"""Holds what the readers gather from one file. It keeps what was found before any break."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from .limits import Budget

Format = Literal[
    "torch-zip",
    "torch-legacy",
    "torchscript",
    "pickle",
    "npy",
    "npz",
    "safetensors",
    "zip",
    "unknown",
]


class Tensor(NamedTuple):
    name: str
    dtype: str
    shape: tuple[int, ...]


@dataclass
class Contents:
    format: Format = "unknown"
    imports: dict[str, None] = field(default_factory=dict[str, None])  # in the file's order
    built: dict[str, None] = field(default_factory=dict[str, None])  # classes that it never names
    calls: int = 0
    tensors: list[Tensor] = field(default_factory=list[Tensor])
    keys: set[str] = field(default_factory=set[str])  # of the outermost dictionary
    step: int | None = None  # how far training had come, if that dictionary says
    root_class: str = ""
    obstacle: str | None = None  # why torch's restricted loader stops, whatever is allowed
    is_compressed: bool = False
    budget: Budget = field(default_factory=Budget)
