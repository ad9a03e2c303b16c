"""Takes LLaMA-Factory's commands apart: `train FLAGS`, or `train FILE key=value`."""

import re
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from ...settings.syntax import Argument, DotList, Flags
from ..base import Command

PROGRAMS = ("llamafactory-cli", "lmf")

_NOT_A_FILE = re.compile(r"-|[A-Za-z_][\w.]*=")
_OVERRIDE = re.compile(r"[A-Za-z_][\w.]*=.*", re.DOTALL)


def train_at(command: Command) -> int | None:
    """Returns where `train` stands, if this is LLaMA-Factory's own command."""
    for at, word in enumerate(command[1:], 1):
        if word == "train" and Path(command[at - 1]).name in {*PROGRAMS, "llamafactory.cli"}:
            return at
    return None


def is_file_name(word: str) -> bool:
    """Returns whether the first argument is meant as the config file, whatever its ending."""
    return not _NOT_A_FILE.match(word)


class FileOverrides(DotList):
    """Spells the `key=value` after a config file. It also reads flags, which fail there."""

    def split(self, words: Sequence[str]) -> list[Argument]:
        arguments: list[Argument] = []
        for is_override, group in groupby(words, lambda word: bool(_OVERRIDE.fullmatch(word))):
            arguments += (DotList() if is_override else Flags()).split(list(group))
        return arguments

    def spell(self, name: str, value: str, like: Argument | None) -> tuple[str, ...]:
        if value == "no" and name.endswith("_strategy"):  # YAML would read it as false
            value = self.quoted(value)
        return (f"{name}={'true' if value == Flags.BARE else value}",)

    def key(self, name: str) -> str:
        return name.lstrip("-").replace("-", "_")


def as_overrides(flags: Sequence[str]) -> Command:
    """Returns the options as they must be written after a config file."""
    syntax, words = FileOverrides(), list[str]()
    for item in syntax.split(flags):
        if item.name and item.words[0].startswith("--"):
            words += syntax.spell(syntax.key(item.name), syntax.quote(item.value or ""), None)
        else:
            words += item.words
    return tuple(words)


def as_flags(overrides: Sequence[str]) -> Command:
    """Returns the options as they must be written without a config file."""
    syntax, words = FileOverrides(), list[str]()
    for item in syntax.split(overrides):
        if item.name and not item.words[0].startswith("--"):
            words += Flags().spell(item.name, unquoted(item.value or ""), None)
        else:
            words += item.words
    return tuple(words)


def unquoted(text: str) -> str:
    is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    return text[1:-1].replace("''", "'") if is_quoted else text
