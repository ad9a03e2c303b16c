"""Spells flags as one parser does, with its short flags, second names and abbreviations."""

from collections.abc import Mapping, Sequence

from ..settings.syntax import Argument, Flags


def option_of(flag: str, spellings: Mapping[str, str]) -> str | None:
    """Returns the option that argparse takes a flag for. It accepts a unique abbreviation."""
    if flag in spellings:
        return spellings[flag]
    longer = {name for known, name in spellings.items() if known.startswith(flag)}
    return longer.pop() if len(longer) == 1 and flag.startswith("--") else None


class ParserFlags(Flags):
    def __init__(self, spellings: Mapping[str, str] | None = None) -> None:
        """Takes the option that each of the parser's flags sets."""
        self._spellings = spellings or {}
        self._keys: dict[str, str] = {}
        super().__init__()

    def split(self, words: Sequence[str]) -> list[Argument]:
        arguments: list[Argument] = []
        at = 0
        for item in super().split(list(map(self._long, words))):
            arguments.append(item._replace(words=tuple(words[at : at + len(item.words)])))
            at += len(item.words)
        return arguments

    def _long(self, word: str) -> str:
        is_short = word in self._spellings and not word.startswith("--")
        return f"--{self._spellings[word]}" if is_short else word

    def key(self, name: str) -> str:
        if name not in self._keys:
            own = option_of(f"--{name.lstrip('-')}", self._spellings)
            self._keys[name] = super().key(own or name)
        return self._keys[name]
