"""The catalogue: known messages with their explanations and remedies, read from TOML files."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args

import rtoml

from ..resources import FOLDER
from .findings import Kind, Safety
from .patterns import Pattern

# docs/signatures.md says what each means.
Role = Literal["cause", "warning", "knock-on", "wrapper", "noise"]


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
    broad: bool = False
    requires: str | None = None
    clues: dict[str, tuple[Pattern, ...]] = field(default_factory=dict[str, tuple[Pattern, ...]])
    remedies: tuple[Remedy, ...] = ()
    counterexamples: list[str] = field(default_factory=list[str])


@dataclass(frozen=True)
class Catalogue:
    signatures: tuple[Signature, ...]
    problems: tuple[str, ...] = ()  # a message for each file or signature that was skipped

    @property
    def anchors(self) -> set[str]:
        """The fixed text to look for in a log that is too long to clean whole."""
        wanted = (item for item in self.signatures if item.role != "noise")
        groups = (group for item in wanted for group in (item.patterns, *item.clues.values()))
        return {pattern.anchor for group in groups for pattern in group}


@cache
def built_in() -> Catalogue:
    return read_catalogue(FOLDER / "signatures")


def read_catalogue(folder: Path) -> Catalogue:
    signatures: list[Signature] = []
    problems: list[str] = []
    for path in sorted(folder.rglob("*.toml")):
        try:
            tables = list(rtoml.load(path)["signature"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            problems.append(f"{path}: {error}")
            continue
        for table in tables:
            try:
                signatures.append(_signature(dict(table)))
            except (ValueError, KeyError, TypeError) as error:
                problems.append(f"{path}: {table.get('id')}: {error}")
    return Catalogue(tuple(signatures), tuple(problems))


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
            raise ValueError(f"{value!r} is none of {', '.join(get_args(allowed))}")
    return signature
