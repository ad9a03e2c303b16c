"""Bounds the work and the memory of following a script, which may loop or grow without end.

Work is counted and not timed, so that a script gets the same answer on every machine. One unit is
about a microsecond on a slow core. Code that can take long spends before it starts.
"""

from collections.abc import Collection

from ...triage.core.errors import UserError

# What each kind of work costs.
STATEMENT = 30
NOTED_COMMAND = 150  # it is compared, ranked and listed afterwards
WORD = 8
PIECE = 6  # of a word, or of an expression
SCANNED_CHARACTER = 1  # by code in Python
COPIED_CHARACTER = 1 / 50  # which also holds what an import keeps to 60 MB
COPIED_ITEM = 1 / 20
COMPARED_PAIR = 1 / 4
FOLDER_ENTRY = 2
SYSTEM_CALL = 20

_MOST_UNITS = 1_000_000
_LONGEST_VALUE = 1 << 18


class Effort:
    def __init__(self) -> None:
        self.units = 0.0
        self.parser_seconds = 0.0  # the parser's work cannot be counted, so it is timed

    def spend(self, units: float) -> None:
        self.units += units
        if self.units > _MOST_UNITS:
            raise UserError(
                "The script is too much work to follow: its loops, calls or values grow too "
                "large. Run it as it is, or import a part of it."
            )

    def handle(self, texts: Collection[str]) -> None:
        """Spends for a pass over these values."""
        self.spend(len(texts) / 2 + sum(map(len, texts)) * COPIED_CHARACTER)


def require_short(length: int) -> None:
    if length > _LONGEST_VALUE:
        raise UserError(
            f"The script builds a value of over {_LONGEST_VALUE:,} characters, which is too long "
            "for any command."
        )
