"""Holds the catalogue: known messages with their explanations and remedies, read
from TOML files.
"""

from __future__ import annotations

import codecs
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, get_args

import msgspec
import rtoml

from ....resources import FOLDER
from ...core.cache import Cache, uncached
from ...core.data_files import Table, read_data_file
from ...core.findings import Kind, ResumeFrom, Safety
from ...core.roles import Role
from ...parsing import patterns
from ...parsing.patterns import Pattern, TimedPattern
from ..base import Rank

FORMAT = 1

_LARGEST_FILE = 1 << 20
_SHARED_REMEDIES = "remedies.toml"
_CHOICES = {
    "kind": get_args(Kind),
    "other_kinds": get_args(Kind),
    "role": get_args(Rank),
    "safety": get_args(Safety),
    "resume": get_args(ResumeFrom),
}
_TYPE_WORDS = {
    "str": "text in quotes",
    "array": "a list",
    "object": "a table",
    "bool": "true or false",
}

Filled = Annotated[str, msgspec.Meta(min_length=1)]


class Remedy(Table, frozen=True):
    """Describes a fix. docs/signatures.md says which texts are expressions, and which templates."""

    title: Filled
    detail: str = ""
    safety: Safety = "manual"
    when: str | None = None
    set: dict[Role, str] = msgspec.field(default_factory=dict[Role, str])
    options: dict[str, str] = msgspec.field(default_factory=dict[str, str])
    remove: tuple[str, ...] = ()
    rename: dict[str, str] = msgspec.field(default_factory=dict[str, str])
    replace: dict[str, str] = msgspec.field(default_factory=dict[str, str])
    env: dict[str, str] = msgspec.field(default_factory=dict[str, str])
    install: tuple[str, ...] = ()
    resume: ResumeFrom | None = None
    only_debugs: bool = False  # it makes the next failure say more, and fixes nothing
    given: str = ""  # a command to which it applies, for the tests

    @property
    def templates(self) -> list[str]:
        names = (*self.options, *self.remove, *self.rename, *self.rename.values(), *self.replace)
        return [self.title, self.detail, *names, *self.env.values(), *self.install]

    @property
    def expressions(self) -> list[str]:
        values = (*self.set.values(), *self.options.values(), *self.replace.values())
        return [*filter(None, [self.when]), *values]


class _SignatureTable(Table, frozen=True):
    """Describes a `[[signature]]` table, whose format docs/signatures.md gives."""

    id: Filled
    kind: Kind
    match: Annotated[list[str], msgspec.Meta(min_length=1)]
    title: Filled
    explanation: str = ""
    source: str = ""
    examples: tuple[str, ...] = ()
    counterexamples: tuple[str, ...] = ()
    other_kinds: tuple[Kind, ...] = ()
    role: Rank = "cause"
    broad: bool = False
    at_any_level: bool = False
    requires: str | None = None
    clues: dict[str, list[str]] = msgspec.field(default_factory=dict[str, list[str]])
    remedy: tuple[Remedy, ...] = ()


@dataclass(frozen=True, eq=False)
class Signature:
    id: str
    kind: Kind
    other_kinds: tuple[Kind, ...]
    patterns: tuple[Pattern, ...]
    title: str
    file: Path
    explanation: str
    source: str
    examples: tuple[str, ...]
    counterexamples: tuple[str, ...]
    rank: Rank  # its file calls this `role`
    broad: bool
    at_any_level: bool
    requires: str | None
    clues: dict[str, tuple[Pattern, ...]]
    remedies: tuple[Remedy, ...]
    is_users: bool

    @property
    def library(self) -> str:
        return "yours" if self.is_users else self.file.parent.name

    @property
    def has_one_click_fix(self) -> bool:
        """Returns whether one of its remedies can be applied, given settings that it fits."""
        return any(item.safety != "manual" and not item.only_debugs for item in self.remedies)


@dataclass(frozen=True)
class Catalogue:
    signatures: tuple[Signature, ...]
    problems: tuple[str, ...] = ()  # a message for each file or signature that was skipped
    cache: Cache = uncached  # for what is compiled from its anchors

    @property
    def anchors(self) -> set[str]:
        """Returns the fixed text to look for in a log that is too long to clean whole."""
        wanted = (item for item in self.signatures if item.rank != "noise")
        groups = (group for item in wanted for group in (item.patterns, *item.clues.values()))
        return {pattern.anchor for group in groups for pattern in group}

    def overlaid(self, other: Catalogue) -> Catalogue:
        """The other's signatures come first, and replace those with the same id."""
        replaced = {signature.id for signature in other.signatures}
        kept = (signature for signature in self.signatures if signature.id not in replaced)
        return Catalogue((*other.signatures, *kept), (*other.problems, *self.problems), self.cache)

    def search(self, words: str) -> list[Signature]:
        wanted = words.lower().split()
        texts = ((signature, _searchable(signature)) for signature in self.signatures)
        found = (signature for signature, text in texts if all(word in text for word in wanted))
        return sorted(found, key=lambda item: sum(word not in _heading(item) for word in wanted))


_built_in: Catalogue | None = None


def built_in(cache: Cache = uncached) -> Catalogue:
    """Returns the signatures that come with Trainmedic. A process reads them once."""
    global _built_in
    _built_in = _built_in or _read_built_in(FOLDER / "signatures", cache)
    return replace(_built_in, cache=cache)


def _read_built_in(folder: Path, cache: Cache) -> Catalogue:
    """Keeps the files' tables and their wordings' anchors as MessagePack, which reads quickly."""
    paths = _files_in(folder)

    def packed() -> bytes:
        files = [list(map(_with_shared_remedies, _tables(path))) for path in paths]
        tables = msgspec.convert(list(chain(*files)), list[_SignatureTable])
        wordings = (text for table in tables for text in chain(table.match, *table.clues.values()))
        return msgspec.msgpack.encode([files, {text: Pattern(text).anchor for text in wordings}])

    def pattern(text: str) -> Pattern:
        return Pattern(text, anchors[text])

    try:
        texts = [
            path.read_bytes()
            for path in (Path(patterns.__file__), FOLDER / _SHARED_REMEDIES, *paths)
        ]
        stored = cache("signatures", msgspec.msgpack.encode(texts), packed)
        files, anchors = msgspec.msgpack.decode(
            stored, type=tuple[list[list[_SignatureTable]], dict[str, str]]
        )
        placed = zip(paths, files, strict=True)
        return Catalogue(
            tuple(_built(table, path, pattern) for path, tables in placed for table in tables)
        )
    except (OSError, ValueError, msgspec.MsgspecError):
        return read_catalogue(folder, signature_from)  # it skips and names what is broken


def read_catalogue(folder: Path, build: Callable[[Any, Path], Signature]) -> Catalogue:
    signatures: list[Signature] = []
    problems: list[str] = []
    for path in _files_in(folder):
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


def _files_in(folder: Path) -> list[Path]:
    return sorted(folder.rglob("[!.]*.toml"))


def _tables(path: Path) -> list[Any]:
    if not path.is_file() or path.stat().st_size > _LARGEST_FILE:
        raise ValueError("it is larger than 1 MiB, or not a plain file")
    data = path.read_bytes()
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    document = rtoml.loads(data.decode("utf-16" if is_wide else "utf-8-sig"))
    if document.get("format", FORMAT) != FORMAT:
        raise ValueError(f"this Trainmedic reads `format = {FORMAT}` only. Upgrade to use it.")
    if not isinstance(document.get("signature"), list):
        raise ValueError("it holds no `[[signature]]` table")
    return document["signature"]


def signature_from(written: Any, file: Path, *, is_users: bool = False) -> Signature:
    """Builds a signature from its table, or raises a ValueError that says what is wrong."""
    try:
        table = msgspec.convert(_with_shared_remedies(written), _SignatureTable)
    except msgspec.ValidationError as error:
        raise ValueError(_in_plain_words(str(error))) from None
    return _built(table, file, TimedPattern if is_users else Pattern, is_users=is_users)


def _built(
    table: _SignatureTable, file: Path, pattern: Callable[[str], Pattern], *, is_users: bool = False
) -> Signature:
    return Signature(
        id=table.id,
        kind=table.kind,
        other_kinds=table.other_kinds,
        patterns=tuple(map(pattern, table.match)),
        title=table.title,
        file=file,
        explanation=table.explanation,
        source=table.source,
        examples=table.examples,
        counterexamples=table.counterexamples,
        rank=table.role,
        broad=table.broad,
        at_any_level=table.at_any_level,
        requires=table.requires,
        clues={name: tuple(map(pattern, texts)) for name, texts in table.clues.items()},
        remedies=table.remedy,
        is_users=is_users,
    )


def _with_shared_remedies(written: Any) -> Any:
    """Fills in each remedy that has `use`. Validation refuses a table of any other shape."""
    match written:
        case {"remedy": [*remedies]}:
            return {**written, "remedy": list(map(_filled_in, remedies))}
        case _:
            return written


def _filled_in(remedy: Any) -> Any:
    match remedy:
        case {"use": name, **own}:
            if not (shared := _shared_remedies().get(str(name))):
                raise ValueError(f"there is no shared remedy {name!r}")
            return shared | own
        case _:
            return remedy


@cache
def _shared_remedies() -> dict[str, dict[str, Any]]:
    return read_data_file(_SHARED_REMEDIES, dict[str, dict[str, Any]])


def _in_plain_words(message: str) -> str:
    """Rewords msgspec's message for someone who wrote TOML, and not Python."""
    what, _, place = message.partition(" - at ")
    key = place.rpartition(".")[2].strip("`")
    if found := re.match(r"Object (missing|contains).* (`.*`)", what):
        return f"{found[2]} is {'missing' if found[1] == 'missing' else 'not a field'}"
    if found := re.match(r"Invalid enum value '(.*)'", what):
        if not (choices := _CHOICES.get(key.partition("[")[0])):
            return f"`{found[1]}` is not a role"
        return f"{found[1]!r} is none of {', '.join(choices)}"
    if found := re.match(r"Expected `(\w+)", what):
        wanted = "filled in" if "length" in what else _TYPE_WORDS.get(found[1], found[1])
        return f"{f'`{key}`' if key else 'a signature'} must be {wanted}"
    return message


def _heading(signature: Signature) -> str:
    return f"{signature.id} {signature.kind} {signature.library} {signature.title}".lower()


def _searchable(signature: Signature) -> str:
    texts = [_heading(signature), signature.source, signature.explanation, *signature.examples]
    texts += [pattern.template for pattern in signature.patterns]
    texts += [f"{remedy.title} {remedy.detail}" for remedy in signature.remedies]
    return "\n".join(texts).lower()
