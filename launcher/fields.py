"""A framework's options and presets, as its data file describes them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ..triage.findings import Finding

_NUMBERS = {
    "int": (re.compile(r"[+-]?\d[\d_]{0,30}", re.ASCII), "a whole number"),
    "float": (re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII), "a number"),
}


@dataclass(frozen=True)
class Field:
    name: str
    label: str
    group: str
    type: Literal["int", "float", "choice", "text", "file", "folder"]
    help: str
    default: str | None = None
    role: str | None = None
    choices: Sequence[str] = ()
    minimum: float | None = None

    def check(self, value: str | None) -> list[Finding]:
        if value is None or self.type not in _NUMBERS or value.lower() == "null" or "${" in value:
            return []
        pattern, wanted = _NUMBERS[self.type]
        if pattern.fullmatch(value):
            if self.minimum is None or float(value.replace("_", "")) >= self.minimum:
                return []
            wanted = f"at least {self.minimum:g}"
        title = f"{self.label} must be {wanted}"
        return [Finding("bad-number", "config", "error", title, f"`{self.name}` is `{value}`.")]


@dataclass(frozen=True)
class Preset:
    id: str
    title: str
    about: str
    options: Mapping[str, str] = field(default_factory=dict[str, str])
