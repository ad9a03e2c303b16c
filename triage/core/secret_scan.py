"""Finds the few lines of a long log that may hold a secret, at the disk's speed."""

from functools import lru_cache
from typing import Any

import hyperscan

from .secret_forms import TRIGGERS

_scanner: Any = hyperscan  # its stubs are incomplete
_LONGEST_LITERAL = 64  # the start of a known value is enough to find its line


def suspect_ranges(block: bytes, known: frozenset[str]) -> list[tuple[int, int]]:
    """Returns the ranges of complete lines outside which there is no secret, in order."""
    database, reaches = _compiled(known)
    matches: list[tuple[int, int]] = []

    def note(number: int, _start: int, end: int, _flags: int, _context: object) -> None:
        matches.append((end - 1, reaches[number]))

    database.scan(block, match_event_handler=note, scratch=_scanner.Scratch(database))
    ranges: list[tuple[int, int]] = []
    covered = 0
    for at, reach in sorted(matches):
        if at + reach < covered:
            continue
        start = ranges.pop()[0] if at < covered else block.rfind(b"\n", 0, at) + 1
        covered = block.find(b"\n", at + reach) + 1 or len(block)
        ranges.append((start, covered))
    return ranges


@lru_cache(maxsize=1)
def _compiled(known: frozenset[str]) -> tuple[Any, list[int]]:
    reaches = dict(TRIGGERS)
    for value in known:
        data = value.encode(errors="surrogateescape")
        reaches["".join(f"\\x{byte:02x}" for byte in data[:_LONGEST_LITERAL])] = 0
    database = _scanner.Database()
    database.compile(expressions=[pattern.encode() for pattern in reaches])
    return database, list(reaches.values())
