"""Joins lines that a terminal broke at its right edge."""

import re
from collections import Counter
from itertools import pairwise

from .files import RawLine
from .prefixes import has_prefix, strip_escapes

_NARROWEST = 40
_USUAL_WIDTHS = {60, 80, 100, 120, 132, 160, 200}
_NEW_RECORD = re.compile(
    r'\s*(?:Traceback \(most|File "|[│╭╰]|```|\^$|(?:\w+\.)*[A-Z]\w+(?:Error|Exception): )'
)
_WHOLE_FRAME = re.compile(r'", line \d+, in \S+$')
_DIGITS = str.maketrans("123456789", "0" * 9)


def unwrap(lines: list[RawLine]) -> list[RawLine]:
    width = _edge(lines)
    if width is None:
        return lines
    groups = [[lines[0]]]
    for previous, line in pairwise(lines):
        if len(previous.text) == width and _continues(previous, line):
            groups[-1].append(line)
        else:
            groups.append([line])
    return [RawLine(group[0].number, "".join(row.text for row in group)) for group in groups]


def _edge(lines: list[RawLine]) -> int | None:
    """Returns the width at which lines pile up, and which only a little prose around
    them passes.
    """
    lengths = Counter(len(line.text) for line in lines)
    longer = 0
    for width in sorted(lengths, reverse=True)[:8]:
        count = lengths[width]
        if width >= _NARROWEST and count >= 3 * longer and (count > 1 or width in _USUAL_WIDTHS):
            broken = sum(
                len(previous.text) == width and _continues(previous, line)
                for previous, line in pairwise(lines)
            )
            if broken >= min(3, count / 2):
                return width
        longer += count
    return None


def _continues(previous: RawLine, line: RawLine) -> bool:
    start = strip_escapes(line.text)
    return bool(
        line.number == previous.number + 1
        and line.text
        and not previous.text.endswith(("    ", "│", "╮", "╯"))
        and not (line.text.startswith("    ") and _WHOLE_FRAME.search(previous.text))
        and not has_prefix(start)
        and not _NEW_RECORD.match(start)
        and line.text[:8].translate(_DIGITS) != previous.text[:8].translate(_DIGITS)
    )
