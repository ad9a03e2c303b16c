"""Turns raw lines into the messages that each process wrote."""

import re
from itertools import pairwise
from typing import NamedTuple

from .editors import without_editor_forms
from .files import Excerpt, RawLine
from .notebooks import as_python_prints
from .prefixes import split_glued, split_prefixes, strip_escapes, strip_quote
from .unwrap import unwrap

_TRACEBACK = "Traceback (most recent call last):"
_GLUED_START = re.compile(r"(?<=\S)(?=Traceback \(most recent call last\):|\[rank\d+\]: )")
# A launcher's own record, in a paste that has lost its line breaks.
_GLUED_RECORD = re.compile(r"(?<=\S) (?=[WE]\d{4} \d\d:\d\d:\d\d\.\d+ \d+ \S+\.py:\d+\] )")
# A platform's own prefix, or other text, before a line that a rank wrote.
_RELAYED_RANK = re.compile(r"[^\[\]'\"]{1,120} (?=\[rank\d+\]:)")
_RANK = re.compile(r"\[rank\d+\]:")
_SHORTEST_PREFIX, _LONGEST_PREFIX = 5, 120
_INNER_FRAME = re.compile(r'\S\s+File \\?"[^"]{1,500}", line \d+, in ')
_ROW_START = re.compile(
    r'(?<=\S)\s+(?=File "|Traceback \(most|During handling of|The above exception'
    r"|(?:\w{1,60}\.){0,8}[A-Z]\w{0,60}(?:Error|Exception)(?:\(\w+\))?: )"
)
# Forums and word processors replace these in a paste.
_AS_TYPED = str.maketrans("\xa0\u2018\u2019\u201c\u201d", " ''\"\"")
_BOLD = re.compile(r"^\*\*(\w.*)\*\*\s*$")  # people stress the line that matters
_FENCE = re.compile(r"\s*```\w*\s*$")


class Line(NamedTuple):
    number: int
    text: str
    worker: str | None = None
    level: str | None = None
    file: str | None = None


def clean(excerpt: Excerpt) -> list[Line]:
    unquoted = [RawLine(line.number, strip_quote(line.text)) for line in excerpt.lines]
    joined = _without_relays_prefix(unwrap(unquoted))
    lines: list[Line] = []
    for number, text in as_python_prints(without_editor_forms(joined)):
        plain = strip_escapes(text)
        for glued in split_glued(plain if plain.isascii() else plain.translate(_AS_TYPED)):
            for piece in _pieces(glued):
                worker, level, message = split_prefixes(_without_backticks(piece))
                if relayed := _RELAYED_RANK.match(message):
                    lines.append(Line(number, relayed[0].rstrip(), worker, level, excerpt.file))
                    worker, level, message = split_prefixes(message[relayed.end() :])
                for row in _unflattened(_BOLD.sub(r"\1", message)):
                    lines.append(Line(number, row.rstrip(), worker, level, excerpt.file))
    return lines


def _without_relays_prefix(lines: list[RawLine]) -> list[RawLine]:
    """Any program may put its own words before each line that it relays. A traceback shows them."""
    for line, following in pairwise(lines):
        if not line.text.endswith(_TRACEBACK):
            continue
        prefix = split_prefixes(strip_escapes(line.text.removesuffix(_TRACEBACK)))[2].strip()
        if _SHORTEST_PREFIX <= len(prefix) <= _LONGEST_PREFIX and not _RANK.search(prefix):
            relay = re.compile(_with_any_numbers(prefix) + " ?")
            if re.search(rf'{relay.pattern} *File "', following.text):
                return [row._replace(text=relay.sub("", row.text, count=1)) for row in lines]
    return lines


def _with_any_numbers(text: str) -> str:
    return re.sub(r"\d+", r"\\d{1,9}", re.escape(text))


def _pieces(text: str) -> list[str]:
    """Splits a line where another starts: right after other text, or with the same prefix again."""
    if "/elastic/" in text and len(records := _GLUED_RECORD.split(text)) > 1:
        return [piece for record in records for piece in _pieces(record)]
    if "Traceback" not in text and "[rank" not in text:
        return [text]
    rank = _RANK.search(text) if text.count("[rank") > 1 else None
    if not rank or rank.start() > _LONGEST_PREFIX:
        return _GLUED_START.split(text)
    prefix = _with_any_numbers(text[: rank.end()])
    return [piece for row in re.split(f" (?={prefix})", text) for piece in _GLUED_START.split(row)]


def _unflattened(text: str) -> list[str]:
    """A traceback loses its line breaks in a web form, and has them escaped inside a string."""
    if '", line ' not in text or not (frame := _INNER_FRAME.search(text)):
        return [text]
    if "\\n" in text[: frame.end()]:
        return text.replace('\\"', '"').split("\\n")
    return _ROW_START.split(text)


def _without_backticks(text: str) -> str:
    """People wrap a paste in a fence, or in single backticks."""
    if _FENCE.match(text):
        return ""
    return text.strip("`") if text.count("`") % 2 else text
