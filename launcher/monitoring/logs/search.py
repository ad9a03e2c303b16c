"""Finds the lines that match a pattern, at the disk's speed where Hyperscan takes the pattern."""

import re
import threading
from collections.abc import Callable, Iterator
from typing import Any

import hyperscan

from ....triage.core.errors import UserError
from .log_file import LogFile

ERRORS = r"(?:Error|Exception)[:(]|Traceback \(most|\b(?:ERROR|CRITICAL|FATAL)\b"
WARNINGS = r"\bWARN(?:ING)?\b|Warning:"

_scanner: Any = hyperscan  # its stubs are incomplete


class Pattern:
    def __init__(self, text: str, *, is_regex: bool = True, ignores_case: bool = False) -> None:
        source = text if is_regex else re.escape(text)
        try:
            self.in_text = re.compile(source, re.IGNORECASE if ignores_case else 0)
            self._in_bytes = re.compile(
                source.encode(), re.MULTILINE | (re.IGNORECASE if ignores_case else 0)
            )
        except (re.error, OverflowError, RecursionError) as error:
            raise UserError(f"That is not a regular expression: {error}.") from None
        self._lock = threading.Lock()  # a database scans for one thread at a time
        self._database: Any = _scanner.Database()
        flags = _scanner.HS_FLAG_MULTILINE | (_scanner.HS_FLAG_CASELESS if ignores_case else 0)
        try:
            self._database.compile(expressions=[source.encode()], flags=[flags])
        except _scanner.error:  # back-references and look-around
            self._database = None

    def line_starts(self, data: bytes) -> list[int]:
        ends: list[int] = []

        def note(_id: int, _start: int, end: int, _flags: int, _context: object) -> None:
            ends.append(end)

        if self._database:
            with self._lock:
                self._database.scan(data, match_event_handler=note)
        else:
            ends = [max(found.end(), found.start() + 1) for found in self._in_bytes.finditer(data)]
        starts: list[int] = []
        line_end = 0
        for end in ends:
            if line_end < end <= len(data):
                starts.append(data.rfind(b"\n", 0, end - 1) + 1)
                line_end = data.find(b"\n", end - 1) + 1 or len(data)
        return starts


def lines(
    log: LogFile,
    offset: int,
    patterns: tuple[Pattern, ...],
    is_wanted: Callable[[], bool],
    *,
    backwards: bool = False,
) -> Iterator[tuple[int, bytes, int | None]]:
    """Yields the lines that match every pattern, each with its offset and, if known, its number."""
    for start, data in log.blocks(offset, is_wanted, backwards=backwards):
        if patterns:
            starts = sorted(
                set(patterns[0].line_starts(data)).intersection(
                    *(item.line_starts(data) for item in patterns[1:])
                )
            )
        else:
            starts = [0, *(found.end() for found in re.finditer(rb"\n(?!\Z)", data))]
        number, counted, found = (
            log.number_at(start) if starts else None,
            0,
            list[tuple[int, bytes, int | None]](),
        )
        for at in starts:
            number, counted = number and number + data.count(b"\n", counted, at), at
            end = data.find(b"\n", at)
            found.append((start + at, data[at : end if end >= 0 else None], number))
        yield from reversed(found) if backwards else found
