"""Spells the flags of a Lightning script, and LightningCLI's subcommand."""

import re
from collections.abc import Mapping, Sequence

from ....triage.core.near_misses import closest
from ...options.argparse_flags import ParserFlags
from ...settings.syntax import Argument

SUBCOMMAND = "subcommand"
SUBCOMMANDS = ("fit", "validate", "test", "predict")


class LightningFlags(ParserFlags):
    """Treats the subcommand as an option, so that a form and a fix can set it."""

    _FLAG = re.compile(r"--([A-Za-z][\w.-]*\+?)(?:=(.*))?", re.DOTALL)  # a `+` appends to a list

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
        """Puts the subcommand before the options, since only those after it are its own."""
        subcommand = changes.get(SUBCOMMAND)
        if subcommand and self.read(words, SUBCOMMAND) is None:
            has_unknown_one = bool(words) and not words[0].startswith("-")
            words = (SUBCOMMANDS[0], *words[has_unknown_one:])
        elif subcommand and (early := self.before_subcommand(words)):
            arguments = [item for item in self.split(words) if item.name != SUBCOMMAND]
            arguments.insert(arguments.index(early[0]), Argument(None, None, (subcommand,)))
            words = [word for item in arguments for word in item.words]
        return super().write(words, changes)

    def before_subcommand(self, words: Sequence[str]) -> list[Argument]:
        """Returns the options that stand before the subcommand, and belong after it."""
        arguments = self.split(words)
        at = next((at for at, item in enumerate(arguments) if item.name == SUBCOMMAND), 0)
        return [item for item in arguments[:at] if "." in (item.name or "")]
