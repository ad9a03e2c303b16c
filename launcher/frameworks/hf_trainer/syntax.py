"""Spells the options of a program that HfArgumentParser reads."""

import re
from collections.abc import Sequence

from ...settings.syntax import Argument, Flags

_ONE_DASH = re.compile(r"-[a-z][\w-]{3,}(?:=.*)?", re.DOTALL)
_NO_DASHES = re.compile(r"[a-z]\w*=.*", re.DOTALL)


class TrainerFlags(Flags):
    """Also reads `-name value` and `name=value`, so that a fix can write them as flags."""

    def split(self, words: Sequence[str]) -> list[Argument]:
        if not any(_ONE_DASH.fullmatch(word) or _NO_DASHES.fullmatch(word) for word in words):
            return super().split(words)
        arguments: list[Argument] = []
        for word in words:
            last = arguments[-1] if arguments else None
            is_value = last and last.name and (last.value == self.BARE or self.is_list(last.name))
            if _ONE_DASH.fullmatch(word) or (_NO_DASHES.fullmatch(word) and not is_value):
                (flag,) = super().split([f"--{word.lstrip('-')}"])
                arguments.append(flag._replace(words=(word,)))
            elif last and last.name and last.words[0][:1] == "-":
                arguments[-1:] = self._continued(last, word)
            else:
                arguments += super().split([word])
        return arguments

    def _continued(self, flag: Argument, word: str) -> list[Argument]:
        """Returns the flag with one more value, or the flag and what the word starts."""
        written, *values = flag.words
        first, *rest = super().split([f"--{written.lstrip('-')}", *values, word])
        return [first._replace(words=(written, *first.words[1:])), *rest]

    def spell(self, name: str, value: str, like: Argument | None) -> tuple[str, ...]:
        return super().spell(name, value, like if like and like.words[0][:2] == "--" else None)
