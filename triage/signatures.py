"""The catalogue: known messages with their explanations and remedies, read from TOML files."""

import tomllib
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args

from ..resources import FOLDER
from .findings import Kind, Safety
from .patterns import Pattern

# cause: ends a run. knock-on: usually follows from another process's error, but is the finding
# when alone. wrapper: only says that something else failed. noise: harmless.
Role = Literal["cause", "knock-on", "wrapper", "noise"]


@dataclass(frozen=True)
class Remedy:
    """`when` and the values of `set` are expressions; the texts and `env` are templates."""

    title: str
    detail: str
    safety: Safety = "manual"
    when: str | None = None
    set: dict[str, str] = field(default_factory=dict[str, str])  # by role
    env: dict[str, str] = field(default_factory=dict[str, str])


@dataclass(frozen=True, eq=False)
class Signature:
    id: str
    kind: Kind
    source: str
    patterns: tuple[Pattern, ...]
    title: str
    explanation: str
    examples: list[str]
    role: Role = "cause"
    requires: str | None = None
    clues: dict[str, tuple[Pattern, ...]] = field(default_factory=dict[str, tuple[Pattern, ...]])
    remedies: tuple[Remedy, ...] = ()
    counterexamples: list[str] = field(default_factory=list[str])


@cache
def catalogue() -> tuple[Signature, ...]:
    files = sorted((FOLDER / "signatures").glob("*.toml"))
    return tuple(signature for path in files for signature in read_signatures(path))


def read_signatures(path: Path) -> list[Signature]:
    tables = tomllib.loads(path.read_text(encoding="utf-8"))["signature"]
    return [_signature(table) for table in tables]


def _signature(table: dict[str, Any]) -> Signature:
    clues: dict[str, list[str]] = table.pop("clues", {})
    signature = Signature(
        patterns=tuple(map(Pattern, table.pop("match"))),
        clues={name: tuple(map(Pattern, templates)) for name, templates in clues.items()},
        remedies=tuple(Remedy(**remedy) for remedy in table.pop("remedy", [])),
        **table,
    )
    choices = [(signature.kind, Kind), (signature.role, Role)]
    for value, allowed in [*choices, *((remedy.safety, Safety) for remedy in signature.remedies)]:
        if value not in get_args(allowed):
            raise ValueError(f"{signature.id}: {value!r} is none of {', '.join(get_args(allowed))}")
    return signature
