"""Reads the flags of a program that starts another one, such as docker or sbatch."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

Command = tuple[str, ...]

# These start the rest of their words as a command.
_PREFIXES = {"sudo", "env", "nohup", "time", "timeout", "nice", "ssh", "uv", "conda", "pixi"}


class Flag(NamedTuple):
    name: str  # with its dashes
    value: str | None
    at: int  # the place of its first word in the command


class Leading(NamedTuple):
    flags: tuple[Flag, ...]
    end: int  # the place of the first word after them

    def values(self, *names: str) -> list[str]:
        return [flag.value or "" for flag in self.flags if flag.name in names]

    def last(self, *names: str) -> str | None:
        return next(reversed(self.values(*names)), None)

    def is_on(self, *names: str) -> bool:
        return self.last(*names) not in {None, "false", "False", "0"}


def leading_flags(command: Sequence[str], start: int, switches: Collection[str]) -> Leading:
    """Reads flags up to the first operand. All but `switches` take a value."""
    flags: list[Flag] = []
    at = start
    while at < len(command) and command[at].startswith("-") and command[at] != "-":
        word, place = command[at], at
        at += 1
        if word == "--":
            break
        *together, (name, value) = _parts(word, switches)
        flags += [Flag(switch, None, place) for switch, _ in together]
        has_next = at < len(command) and not _is_flag(command[at])
        if value is None and name not in switches and has_next:
            value = command[at]
            at += 1
        flags.append(Flag(name, value, place))
    return Leading(tuple(flags), at)


def _is_flag(word: str) -> bool:
    return word.startswith("-") and not word[1:].isdecimal()


def _parts(word: str, switches: Collection[str]) -> list[tuple[str, str | None]]:
    """Splits `--name=value`, and short flags that stand together, as in `-itw/work`."""
    if word.startswith("--"):
        name, equals, value = word.partition("=")
        return [(name, value if equals else None)]
    parts: list[tuple[str, str | None]] = []
    for at, letter in enumerate(word[1:], 2):
        rest = word[at:]
        if f"-{letter}" not in switches or rest.startswith("="):
            return [*parts, (f"-{letter}", rest.removeprefix("=") if rest else None)]
        parts.append((f"-{letter}", None))
    return parts


def without_switches(command: Command, found: Leading, *names: str) -> Command:
    """Removes these switches, also from among others, as the `d` of `-itd`."""
    words: list[str | None] = list(command)
    for flag in found.flags:
        if flag.name in names:
            word = command[flag.at]
            is_alone = word.partition("=")[0] == flag.name
            words[flag.at] = None if is_alone else word.replace(flag.name[1], "", 1)
    return tuple(word for word in words if word is not None)


def program_at(command: Sequence[str], names: Collection[str]) -> int | None:
    """Returns the place of one of these programs, which may follow one such as `sudo`."""
    programs = [Path(word).name for word in command[:1]]
    if programs and programs[0] in _PREFIXES:
        programs = [Path(word).name for word in command]
    return next((at for at, name in enumerate(programs) if name in names), None)
