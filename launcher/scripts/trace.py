"""Holds what a script, and the scripts that it starts, would do."""

import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tree_sitter import Node

from ..settings import UNKNOWN_START
from .grammar import Word


class Doubt(NamedTuple):
    """Describes a condition that could not be decided."""

    text: str
    causes: frozenset[str]  # the variables that would decide it


@dataclass(frozen=True)
class Call:
    words: tuple[Word, ...]
    env: dict[str, str]
    folder: str
    line: int  # in the imported script; for another file's command, of the one that leads there
    own_words: tuple[Word, ...]  # of the command on that line
    place: str  # the line, or another file's name and line
    site: tuple[int, ...]  # is the same in each round of a loop
    order: int  # rises with each step of the script
    doubts: tuple[Doubt, ...] = ()
    environment: str | None = None  # the folder of the activated Python environment
    changes_environment: bool = False  # in a way that the import does not know
    refusal: str | None = None  # why the script that it starts is not followed
    is_in_background: bool = False

    @property
    def command(self) -> tuple[str, ...]:
        return tuple(value for word in self.words for value in word.values)

    @property
    def identity(self) -> object:
        """Returns what is equal for rounds of a loop that do just the same."""
        return self.site, self.command, self.folder, frozenset(self.env.items())

    @property
    def text(self) -> str:
        """Returns shell code for it, which is as written where a value is unknown."""
        return " ".join(
            word.source if UNKNOWN_START in "".join(word.values) else shlex.join(word.values)
            for word in self.words
            if word.values
        )


class Stop(NamedTuple):
    """Describes a place where the script gives up."""

    order: int
    place: str
    why: str
    causes: frozenset[str]  # the unset variables that make it do so


@dataclass
class Trace:
    calls: list[Call] = field(default_factory=list[Call])
    followed: list[Call] = field(default_factory=list[Call])  # those that start another script
    stops: list[Stop] = field(default_factory=list[Stop])
    written: list[Word] = field(default_factory=list[Word])  # see Assigner
    shell_options: list[str] = field(default_factory=list[str])  # that the import does not follow
    texts: dict[Path, tuple[str, Node]] = field(default_factory=dict[Path, tuple[str, Node]])
    steps: int = 0
    # The rest says where the import is now.
    doubts: list[Doubt] = field(default_factory=list[Doubt])
    sites: list[int] = field(default_factory=list[int])
    open_scripts: list[object] = field(default_factory=list[object])
    line: int = 1
    is_in_background: bool = False
    own_words: tuple[Word, ...] = ()
