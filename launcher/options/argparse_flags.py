"""Spells flags as one parser does, with its short flags, abbreviations, lists and positionals."""

import re
import shlex
from collections.abc import Mapping, Sequence

from ..settings.syntax import Argument, Flags
from .schema import SourceFacts

# A flag with too few dashes, or with the long dash that a word processor makes of two.
_MISWRITTEN = re.compile(r"([-\u2013\u2014]{0,2})([A-Za-z][\w-]+)(?:=(.*))?", re.DOTALL)


def option_of(flag: str, spellings: Mapping[str, str]) -> str | None:
    """Returns the option that argparse takes a flag for. It accepts a unique abbreviation."""
    if flag in spellings:
        return spellings[flag]
    longer = {name for known, name in spellings.items() if known.startswith(flag)}
    return longer.pop() if len(longer) == 1 and flag.startswith("--") else None


class ParserFlags(Flags):
    """Names positionals and miswritten flags too, so that a fix can change them."""

    def __init__(self, source: SourceFacts | None = None) -> None:
        self._source = source or SourceFacts()
        self._keys: dict[str, str] = {}
        super().__init__(self._source.lists)

    def split(self, words: Sequence[str]) -> list[Argument]:
        arguments: list[Argument] = []
        positionals = list(self._source.positionals)
        for word in words:
            last = arguments[-1] if arguments else None
            if last and last.name and self._is_value_of(last, word, bool(positionals)):
                values = (*last.words[1:], word)
                value = shlex.join(values) if self.is_list(last.name) else word
                arguments[-1] = Argument(last.name, value, (*last.words, word))
            elif flag := self._flag(word) or self._miswritten_flag(word, bool(positionals)):
                arguments.append(flag)
            elif positionals and not word.startswith("-"):
                arguments.append(Argument(positionals.pop(0), word, (word,)))
            else:
                positionals.clear()  # the next word may be this one's value
                arguments.append(Argument(None, None, (word,)))
        return arguments

    def _is_value_of(self, flag: Argument, word: str, is_positional_due: bool) -> bool:
        name, first = str(flag.name), flag.words[0]
        is_positional = name in self._source.positionals and not first.startswith("-")
        if is_positional or "=" in first or word.startswith("--") or self._NOT_A_VALUE.match(word):
            return False
        if word.startswith(("\u2013", "\u2014")):
            return False
        if is_positional_due and self.key(name) in map(self.key, self._source.switches):
            return False
        listed = self._source.lists.get(option_of(f"--{name}", self._source.spellings) or name)
        count = listed.length if listed else 1
        return count is None or len(flag.words) <= count

    def _flag(self, word: str) -> Argument | None:
        flag, equals, value = word.partition("=")
        if flag in self._source.spellings and not flag.startswith("--"):
            return Argument(self._source.spellings[flag], value if equals else self.BARE, (word,))
        found = self._FLAG.fullmatch(word)
        return found and Argument(found[1], self.BARE if found[2] is None else found[2], (word,))

    def _miswritten_flag(self, word: str, is_positional_due: bool) -> Argument | None:
        """Reads `-lr` and `lr=1` as `--lr`, where the parser cannot take them for anything else."""
        source, found = self._source, _MISWRITTEN.fullmatch(word)
        if not found or not source.is_certain or word[:2] in source.spellings:
            return None
        dashes, name, value = found.groups()
        if not dashes and (value is None or is_positional_due or source.has_other_arguments):
            return None
        own = next((own for own in source.spellings.values() if self._is_same(own, name)), None)
        return Argument(own, self.BARE if value is None else value, (word,)) if own else None

    def _is_same(self, first: str, second: str) -> bool:
        return super().key(first) == super().key(second)

    def is_miswritten(self, argument: Argument) -> bool:
        """Returns whether it has an option's name, in a form that the parser refuses."""
        first = argument.words[0]
        if argument.name in self._source.positionals:
            return first.startswith("--") and len(self._source.positionals) == 1
        return argument.name in self._source.spellings.values() and self._flag(first) is None

    def spell(self, name: str, value: str, like: Argument | None) -> tuple[str, ...]:
        if name in self._source.positionals:
            return (value,)
        if like and self.is_miswritten(like):
            like = None
        return super().spell(name, value, like)

    def key(self, name: str) -> str:
        if name not in self._keys:
            is_positional = name in self._source.positionals
            own = not is_positional and option_of(f"--{name.lstrip('-')}", self._source.spellings)
            self._keys[name] = super().key(own or name)
        return self._keys[name]
