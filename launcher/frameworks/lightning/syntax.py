"""Spells the flags of a Lightning script, and LightningCLI's subcommand."""

from collections.abc import Mapping, Sequence

from ....triage.core.near_misses import closest
from ...options.argparse_flags import ParserFlags
from ...settings.syntax import Argument

SUBCOMMAND = "subcommand"
SUBCOMMANDS = ("fit", "validate", "test", "predict")


class LightningFlags(ParserFlags):
    """Treats the subcommand as an option, so that a form and a fix can set it."""

    def split(self, words: Sequence[str]) -> list[Argument]:
        arguments = super().split(words)
        for at, item in enumerate(arguments):
            word = item.words[0]
            is_near = at == 0 and word.isalpha() and closest(word, SUBCOMMANDS, 0.65)
            if item.name is None and (word in SUBCOMMANDS or is_near):
                arguments[at] = Argument(SUBCOMMAND, word, item.words)
                break
        return arguments

    def spell(self, name: str, value: str, like: Argument | None) -> tuple[str, ...]:
        return (value,) if name == SUBCOMMAND else super().spell(name, value, like)

    def write(self, words: Sequence[str], changes: Mapping[str, str | None]) -> tuple[str, ...]:
        """Puts a new subcommand first, since the options after it are its own."""
        subcommand = changes.get(SUBCOMMAND)
        if subcommand and self.read(words, SUBCOMMAND) is None:
            has_unknown_one = bool(words) and not words[0].startswith("-")
            words = (SUBCOMMANDS[0], *words[has_unknown_one:])
        return super().write(words, changes)
