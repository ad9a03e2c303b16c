"""Suggests a signature's wording for a line of a log."""

import re
from itertools import count

from ...reading.clean import clean
from ...reading.files import Excerpt, RawLine

_LONGEST = 160
_HEADER = re.compile(r"[\w.]*(?:Error|Exception): (?=.{12})")
# What differs from one run to the next.
_VARYING = re.compile(
    r"(?P<word>(?<!\S)\S*(?:/\S+/|0x[0-9a-f]{4}|[0-9a-f]{12})\S*)"
    r"|(?<![\w.])(?:(?P<float>\d+\.\d+(?:e[+-]?\d+)?)|(?P<int>\d+))(?!\w|\.\d)"
    r"|(?P<brace>[{}])"
)


def message_of(line: str) -> str:
    """Returns the line without colours, prefixes and the progress bar that it may be glued to."""
    return clean(Excerpt([RawLine(1, line)]))[-1].text.strip()


def wording_for(message: str) -> str:
    numbers = count(1)

    def placeholder(found: re.Match[str]) -> str:
        if found["brace"]:
            return found[0] * 2
        return "{:word}" if found["word"] else f"{{n{next(numbers)}:{found.lastgroup}}}"

    if header := _HEADER.match(message):
        message = message[header.end() :]
    if len(message) > _LONGEST:
        message = message[:_LONGEST].rpartition(" ")[0] or message[:_LONGEST]
    return _VARYING.sub(placeholder, message)
