"""The catalogue: known messages with their explanations and remedies, read from TOML files."""

from __future__ import annotations

import codecs
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args

import rtoml

from ..resources import FOLDER
from .findings import Kind, Safety
from .patterns import Pattern

FORMAT = 1

# docs/signatures.md says what each means.
Role = Literal["cause", "warning", "knock-on", "wrapper", "noise"]


@dataclass(frozen=True)
class Remedy:
    """`when` and the values of `set` are expressions; the texts and `env` are templates."""

    title: str
    detail: str = ""
    safety: Safety = "manual"
    when: str | None = None
    set: dict[str, str] = field(default_factory=dict[str, str])  # by role
    env: dict[str, str] = field(default_factory=dict[str, str])


@dataclass(frozen=True, eq=False)
class Signature:
    id: str
    kind: Kind
    patterns: tuple[Pattern, ...]
    title: str
    file: Path
    explanation: str = ""
    source: str = ""
    examples: list[str] = field(default_factory=list[str])
    role: Role = "cause"
    broad: bool = False
    requires: str | None = None
    clues: dict[str, tuple[Pattern, ...]] = field(default_factory=dict[str, tuple[Pattern, ...]])
    remedies: tuple[Remedy, ...] = ()
    counterexamples: list[str] = field(default_factory=list[str])
    is_users: bool = False

    @property
    def library(self) -> str:
        return "yours" if self.is_users else self.file.parent.name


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

    def overlaid(self, other: Catalogue) -> Catalogue:
        """The other's signatures come first, and replace those with the same id."""
        replaced = {signature.id for signature in other.signatures}
        kept = (signature for signature in self.signatures if signature.id not in replaced)
        return Catalogue((*other.signatures, *kept), (*other.problems, *self.problems))

    def search(self, words: str) -> list[Signature]:
        wanted = words.lower().split()
        texts = ((signature, _searchable(signature)) for signature in self.signatures)
        found = (signature for signature, text in texts if all(word in text for word in wanted))
        return sorted(found, key=lambda item: sum(word not in _heading(item) for word in wanted))


@cache
def built_in() -> Catalogue:
    return read_catalogue(FOLDER / "signatures", signature_from)


def read_catalogue(folder: Path, build: Callable[[Any, Path], Signature]) -> Catalogue:
    signatures: list[Signature] = []
    problems: list[str] = []
    for path in sorted(folder.rglob("[!.]*.toml")):
        try:
            tables = _tables(path)
        except (OSError, ValueError) as error:
            problems.append(f"{path}: {error}")
            continue
        for number, table in enumerate(tables, 1):
            try:
                signatures.append(build(table, path))
            except (ValueError, KeyError, TypeError) as error:
                problems.append(f"{path}, signature {number}: {error}")
    return Catalogue(tuple(signatures), tuple(problems))


def _tables(path: Path) -> list[Any]:
    data = path.read_bytes()
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    document = rtoml.loads(data.decode("utf-16" if is_wide else "utf-8-sig"))
    if document.get("format", FORMAT) != FORMAT:
        raise ValueError(f"this Trainmedic reads `format = {FORMAT}` only. Upgrade to use it.")
    if not isinstance(document.get("signature"), list):
        raise ValueError("it holds no `[[signature]]` table")
    return document["signature"]


def signature_from(table: dict[str, Any], file: Path, *, is_users: bool = False) -> Signature:
    fields = dict(table)
    clues: dict[str, list[str]] = fields.pop("clues", {})
    signature = Signature(
        patterns=tuple(map(Pattern, fields.pop("match"))),
        clues={name: tuple(map(Pattern, templates)) for name, templates in clues.items()},
        remedies=tuple(Remedy(**remedy) for remedy in fields.pop("remedy", [])),
        file=file,
        is_users=is_users,
        **fields,
    )
    choices = [(signature.kind, Kind), (signature.role, Role)]
    for value, allowed in [*choices, *((remedy.safety, Safety) for remedy in signature.remedies)]:
        if value not in get_args(allowed):
            raise ValueError(f"{value!r} is none of {', '.join(get_args(allowed))}")
    return signature


def _heading(signature: Signature) -> str:
    return f"{signature.id} {signature.kind} {signature.library} {signature.title}".lower()


def _searchable(signature: Signature) -> str:
    texts = [_heading(signature), signature.source, signature.explanation, *signature.examples]
    texts += [pattern.template for pattern in signature.patterns]
    texts += [f"{remedy.title} {remedy.detail}" for remedy in signature.remedies]
    return "\n".join(texts).lower()
