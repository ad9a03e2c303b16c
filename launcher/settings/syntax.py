"""Defines the ways in which programs spell options. Arguments keep their spelling and place."""

import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple


class Argument(NamedTuple):
    name: str | None  # None for anything that is not an option
    value: str | None
    words: tuple[str, ...]


class Syntax(ABC):
    @abstractmethod
    def split(self, words: Sequence[str]) -> list[Argument]: ...

    @abstractmethod
    def spell(self, name: str, value: str, like: Argument | None) -> tuple[str, ...]: ...

    def key(self, name: str) -> str:
        """Returns a text that is equal for all spellings of one option."""
        return name

    def quote(self, text: str) -> str:
        """Returns the value that makes the program read exactly `text`."""
        return text

    def unquote(self, value: str) -> str:
        return value

    def read(self, words: Sequence[str], name: str) -> str | None:
        """Of repeated options, the last wins."""
        key, arguments = self.key(name), reversed(self.split(words))
        return next(
            (item.value for item in arguments if item.name and self.key(item.name) == key), None
        )

    def write(self, words: Sequence[str], changes: Mapping[str, str | None]) -> tuple[str, ...]:
        arguments = self.split(words)
        for name, value in changes.items():
            key = self.key(name)
            places = [
                at for at, item in enumerate(arguments) if item.name and self.key(item.name) == key
            ]
            if value is None:
                arguments = [item for at, item in enumerate(arguments) if at not in places]
            elif places:
                old = arguments[places[-1]]
                arguments[places[-1]] = Argument(name, value, self.spell(name, value, old))
            else:
                new = Argument(name, value, self.spell(name, value, None))
                arguments.insert(self.place_for_new(arguments), new)
        return tuple(word for item in arguments for word in item.words)

    def place_for_new(self, arguments: Sequence[Argument]) -> int:
        return len(arguments)

    def is_named(self, argument: Argument, name: str) -> bool:
        return argument.name is not None and self.key(argument.name) == self.key(name)


class Overrides(Syntax):
    """Spells options as Hydra's `key=value`, `+key=value` and `++key=value`."""

    _OVERRIDE = re.compile(r"(\+{0,2})([A-Za-z_][\w.@/-]*)=(.*)", re.DOTALL)
    _BARE = re.compile(r"[\w /:@.+*?%|-]*|\[.*\]|\{.*\}|.*\$\{.*\}.*|'.*'|\".*\"", re.ASCII)

    def split(self, words: Sequence[str]) -> list[Argument]:
        return [self._argument(word) for word in words]

    @staticmethod
    @lru_cache(maxsize=4096)
    def _argument(word: str) -> Argument:
        if word.startswith("~"):
            return Argument(word.partition("=")[0], "", (word,))
        found = Overrides._OVERRIDE.fullmatch(word)
        return Argument(found and found[2], found and found[3], (word,))

    def place_for_new(self, arguments: Sequence[Argument]) -> int:
        """Overrides must stand together: argparse refuses them on both sides of a flag."""
        named = [at for at, item in enumerate(arguments) if item.name]
        return named[-1] + 1 if named else len(arguments)

    def spell(self, name: str, value: str, like: Argument | None) -> tuple[str, ...]:
        return (f"{like.words[0].partition('=')[0] if like else name}={value}",)

    def key(self, name: str) -> str:
        return name.lstrip("+")

    def quote(self, text: str) -> str:
        return text if self._BARE.fullmatch(text) else self.quoted(text)

    def quoted(self, text: str) -> str:
        """Backslashes count only before a quote, the closing one included."""
        return "'" + re.sub(r"(\\*)('|\Z)", lambda m: m[1] * 2 + (m[2] and "\\'"), text) + "'"

    def unquote(self, value: str) -> str:
        inner = re.sub(r"(\\+)('|\Z)", lambda m: m[1][: len(m[1]) // 2] + m[2], value[1:-1])
        return inner if len(value) > 1 and self.quote(inner) == value else value


class DotList(Overrides):
    """Spells options as OmegaConf's `key=value`, whose values are YAML."""

    _BARE = re.compile(r"(?!.*(?: #|: |:$))[^\s'\"#&*!|>%@`,].*|\[.*\]|\{.*\}|'.*'|\".*\"|")

    def quoted(self, text: str) -> str:
        return "'" + text.replace("'", "''") + "'"

    def unquote(self, value: str) -> str:
        inner = value[1:-1].replace("''", "'")
        return inner if len(value) > 1 and self.quote(inner) == value else value


class Flags(Syntax):
    """Spells options as argparse's `--name value` and `--name=value`.

    Names are written without their dashes.

    A flag alone has the value BARE. One that takes several has them as one text, quoted for bash.
    """

    BARE = "(on)"

    _FLAG = re.compile(r"--([A-Za-z][\w.-]*)(?:=(.*))?", re.DOTALL)
    _NOT_A_VALUE = re.compile(r"-[^\d.]\S*\Z")

    def __init__(self, lists: Collection[str] = ()) -> None:
        self._lists = set(map(self.key, lists))

    def split(self, words: Sequence[str]) -> list[Argument]:
        arguments: list[Argument] = []
        for word in words:
            last = arguments[-1] if arguments else None
            if flag := self._FLAG.fullmatch(word):
                value = self.BARE if flag[2] is None else flag[2]
                arguments.append(Argument(flag[1], value, (word,)))
            elif (
                last and last.name and self._takes_more(last) and not self._NOT_A_VALUE.match(word)
            ):
                values = (*last.words[1:], word)
                value = shlex.join(values) if self.is_list(last.name) or values[1:] else word
                arguments[-1] = Argument(last.name, value, (*last.words, word))
            else:
                arguments.append(Argument(None, None, (word,)))
        return arguments

    def is_list(self, name: str) -> bool:
        return self.key(name) in self._lists

    def _takes_more(self, flag: Argument) -> bool:
        return "=" not in flag.words[0] and (len(flag.words) == 1 or bool(self._lists))

    def spell(self, name: str, value: str, like: Argument | None) -> tuple[str, ...]:
        old = list(like.words) if like else [f"--{name.lstrip('-')}"]
        flag = old[0].partition("=")[0]
        if value == self.BARE:
            return (flag,)
        if self.is_list(name) or len(old) > 2:
            with suppress(ValueError):  # a quote is still open
                return (flag, *shlex.split(value))
        is_joined = "=" in old[0] or self._NOT_A_VALUE.match(value)
        return (f"{flag}={value}",) if is_joined else (flag, value)

    def key(self, name: str) -> str:
        return name.lstrip("-").replace("_", "-")


class FlagsAndDotList(Flags):
    """Flags for a script, and `section.key=value` for the config that it hands on."""

    _DOTTED = re.compile(r"([A-Za-z_]\w*\.[\w.]+)=(.*)", re.DOTALL)

    def split(self, words: Sequence[str]) -> list[Argument]:
        arguments: list[Argument] = []
        for is_dotted, group in groupby(words, lambda word: bool(self._DOTTED.fullmatch(word))):
            arguments += (DotList() if is_dotted else Flags()).split(list(group))
        return arguments

    def spell(self, name: str, value: str, like: Argument | None) -> tuple[str, ...]:
        return (f"{name}={value}",) if "." in name else super().spell(name, value, like)


def usual_syntax(words: Sequence[str]) -> Syntax:
    """Returns the style that most of the options are in."""
    if any(word.startswith(("--config-name", "--config-path")) for word in words):
        is_hydra = all(word.startswith("--config-") for word in words if word.startswith("--"))
        if is_hydra and any("=" in word for word in words if not word.startswith("-")):
            return Overrides()
    flags = Flags().split(words)
    loose = [item.words[0] for item in flags if item.name is None]
    overrides = sum(item.name is not None for item in Overrides().split(loose))
    return Overrides() if overrides > len(flags) - len(loose) else Flags()
