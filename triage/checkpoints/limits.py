"""Holds what bounds the time and memory that one file can take. docs/checkpoints.md states them."""

from dataclasses import dataclass

MOST_INSTRUCTIONS = 2_000_000  # a tensor takes about 35
MOST_PICKLE_BYTES = 64 << 20  # besides bulk data, which is skipped
MOST_IMPORTS = 5000
DEEPEST_NESTING = 1000
MOST_EXPANSION = 128 << 20
LARGEST_ZIP_DIRECTORY = 16 << 20
DEEPEST_ARCHIVE = 3
LARGEST_HEADER = 32 << 20
MOST_FILES = 20_000


class Broken(Exception):
    """Reading cannot go on. The message is a sentence for the user."""


class PastLimit(Broken):
    def __init__(self, what: str) -> None:
        super().__init__(f"It is past Trainmedic's limit of {what}, and was not read further.")


@dataclass
class Budget:
    """Counts the work for all the pickles and archives in one file."""

    instructions: int = MOST_INSTRUCTIONS
    pickle_bytes: int = MOST_PICKLE_BYTES
    expansion: int = MOST_EXPANSION
