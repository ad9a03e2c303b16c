"""Looks up in resources/names which releases of a package have a name."""

from collections.abc import Iterator
from functools import cache
from typing import Literal, NamedTuple

from ....triage.core.data_files import Table, read_data_file

# A class that no table has is most often a subclass that is named after one of these.
_BASES_BY_ENDING = {
    ("ForCausalLM", "Generation", "Model"): ("PreTrainedModel", "GenerationMixin"),
    ("Tokenizer", "TokenizerFast"): ("PreTrainedTokenizerBase", "PreTrainedTokenizer"),
    ("Trainer",): ("Trainer",),
    ("Arguments",): ("TrainingArguments",),
}


class _Owners(Table, frozen=True):
    format: Literal[1]
    packages: dict[str, str]  # each one's classes and functions, between spaces
    bases: dict[str, str]


class _Names(Table, frozen=True):
    format: Literal[1]
    releases: list[str]
    spans: dict[str, list[str]]  # by the first and the last release that has them
    moved: dict[str, str]


class Lifetime(NamedTuple):
    """Holds the first and last checked release that has a name, and those beside them."""

    package: str
    first: str
    last: str
    before: str | None
    after: str | None
    moved_to: str | None

    @property
    def limits(self) -> str:
        """Returns the range of the releases that have it, which is empty if all do."""
        lower = [f">={self.first}"] if self.before else []
        upper = [f"<={self.last}"] if self.after else []
        return ",".join(lower + upper)


@cache
def _owners() -> _Owners:
    return read_data_file("names/owners.toml", _Owners)


@cache
def _names(package: str) -> _Names:
    return read_data_file(f"names/{package}.toml", _Names)


def lifetime(package: str, name: str) -> Lifetime | None:
    if package not in _owners().packages:
        return None
    table = _names(package)
    for span, names in table.spans.items():
        if name in names:
            first, last = span.split()
            padded = [None, *table.releases, None]
            before, after = padded[padded.index(first) - 1], padded[padded.index(last) + 1]
            return Lifetime(package, first, last, before, after, table.moved.get(name))
    return None


def packages_with(definition: str) -> list[str]:
    """Returns the packages that have, or once had, a class or a function of that name."""
    return [name for name, text in _owners().packages.items() if f" {definition} " in f" {text} "]


def bases_of(owner: str, *, uses_transformers: bool) -> list[str]:
    if packages_with(owner) or not uses_transformers:
        return _owners().bases.get(owner, "").split()
    endings = (bases for ending, bases in _BASES_BY_ENDING.items() if owner.endswith(ending))
    return list(next(endings, ()))


def lifetimes(owner: str, part: str) -> Iterator[Lifetime]:
    for package in packages_with(owner):
        if found := lifetime(package, owner + part):
            yield found
