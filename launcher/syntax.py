"""The ways in which programs spell options. Arguments keep their spelling and place."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Argument(NamedTuple):
    name: str | None  # None for anything that is no option
    value: str | None
    words: tuple[str, ...]


class Syntax(ABC):
    @abstractmethod
    def split(self, words: Sequence[str]) -> list[Argument]: ...

    @abstractmethod
    def spell(self, name: str, value: str, like: Argument | None) -> tuple[str, ...]: ...

    def key(self, name: str) -> str:
        """Equal for all spellings of one option."""
        return name

    def quote(self, text: str) -> str:
        """The value that makes the program read exactly `text`."""
        return text

    def unquote(self, value: str) -> str:
        return value

    def read(self, words: Sequence[str], name: str) -> str | None:
        """Of repeated options, the last wins."""
        given = (item for item in reversed(self.split(words)) if self.is_named(item, name))
        return next((item.value for item in given), None)

    def write(self, words: Sequence[str], changes: Mapping[str, str | None]) -> tuple[str, ...]:
        arguments = self.split(words)
        for name, value in changes.items():
            places = [at for at, item in enumerate(arguments) if self.is_named(item, name)]
            if value is None:
                arguments = [item for item in arguments if not self.is_named(item, name)]
            elif places:
                old = arguments[places[-1]]
                arguments[places[-1]] = Argument(name, value, self.spell(name, value, old))
            else:
                arguments.append(Argument(name, value, self.spell(name, value, None)))
        return tuple(word for item in arguments for word in item.words)

    def is_named(self, argument: Argument, name: str) -> bool:
        return argument.name is not None and self.key(argument.name) == self.key(name)


class Overrides(Syntax):
    """Hydra's `key=value`, `+key=value` and `++key=value`."""

    _OVERRIDE = re.compile(r"(\+{0,2})([A-Za-z_][\w.@/-]*)=(.*)", re.DOTALL)
    _BARE = re.compile(r"[\w /:@.+*?%|-]*|\[.*\]|\{.*\}|.*\$\{.*\}.*|'.*'|\".*\"", re.ASCII)

    def split(self, words: Sequence[str]) -> list[Argument]:
        found = ((word, self._OVERRIDE.fullmatch(word)) for word in words)
        return [Argument(m and m[2], m and m[3], (word,)) for word, m in found]

    def spell(self, name: str, value: str, like: Argument | None) -> tuple[str, ...]:
        return (f"{like.words[0].partition('=')[0] if like else name}={value}",)

    def key(self, name: str) -> str:
        return name.lstrip("+")

    def quote(self, text: str) -> str:
        return text if self._BARE.fullmatch(text) else "'" + text.replace("'", "\\'") + "'"

    def unquote(self, value: str) -> str:
        inner = value[1:-1].replace("\\'", "'")
        return inner if len(value) > 1 and self.quote(inner) == value else value


class Flags(Syntax):
    """argparse's `--name value` and `--name=value`. Names are written without their dashes."""

    _FLAG = re.compile(r"--([A-Za-z][\w.-]*)(?:=(.*))?", re.DOTALL)
    _NOT_A_VALUE = re.compile(r"-[^\d.]")

    def split(self, words: Sequence[str]) -> list[Argument]:
        arguments: list[Argument] = []
        for word in words:
            last = arguments[-1] if arguments else None
            if flag := self._FLAG.fullmatch(word):
                arguments.append(Argument(flag[1], flag[2], (word,)))
            elif last and last.name and last.value is None and not self._NOT_A_VALUE.match(word):
                arguments[-1] = Argument(last.name, word, (*last.words, word))
            else:
                arguments.append(Argument(None, None, (word,)))
        return arguments

    def spell(self, name: str, value: str, like: Argument | None) -> tuple[str, ...]:
        flag = like.words[0].partition("=")[0] if like else f"--{name.lstrip('-')}"
        is_joined = (like and "=" in like.words[0]) or self._NOT_A_VALUE.match(value)
        return (f"{flag}={value}",) if is_joined else (flag, value)

    def key(self, name: str) -> str:
        return name.lstrip("-").replace("_", "-")
