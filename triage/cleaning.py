"""From raw lines to the messages that each process wrote."""

import re
from typing import NamedTuple

from .decoration import split_glued, split_prefixes, strip_escapes, strip_quote
from .source import Excerpt, RawLine
from .wrapping import unwrap

_GLUED_START = re.compile(r"(?<=\S)(?=Traceback \(most recent call last\):|\[rank\d+\]: )")
_FENCE = re.compile(r"\s*```\w*\s*$")


class Line(NamedTuple):
    number: int
    text: str
    worker: str | None = None
    level: str | None = None
    file: str | None = None


def clean(excerpt: Excerpt) -> list[Line]:
    unquoted = [RawLine(line.number, strip_quote(line.text)) for line in excerpt.lines]
    lines: list[Line] = []
    for number, text in unwrap(unquoted):
        for glued in split_glued(strip_escapes(text).replace("\xa0", " ")):
            for piece in _GLUED_START.split(glued):
                worker, level, message = split_prefixes(_without_backticks(piece))
                lines.append(Line(number, message.rstrip(), worker, level, excerpt.file))
    return lines


def _without_backticks(text: str) -> str:
    """People wrap a paste in a fence, or in single backticks."""
    if _FENCE.match(text):
        return ""
    return text.strip("`") if text.count("`") % 2 else text
