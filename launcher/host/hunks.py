"""Takes the lines that hold a secret out of a diff's context, where a mask would not match."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, groupby
from typing import NamedTuple

from ...triage.core.secrets import Masker

_HEADER = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
# A line of a diff, with the note that may follow it: "\ No newline at end of file".
_LINE = re.compile(r"[^\n]*\n(?:\\ [^\n]*\n)?|[^\n]+")


class _Line(NamedTuple):
    text: str
    old: int  # how many lines of each side come before it
    new: int
    is_left_out: bool


class Trimmed(NamedTuple):
    diff: str
    # `git apply` takes a hunk without context at its end to be at the end of the file, unless it
    # is given --unidiff-zero.
    lost_an_end: bool


def without_secret_context(diff: str, mask: Masker) -> Trimmed:
    """Splits or shortens each hunk around the unchanged lines that hold a secret."""
    texts: list[str] = _LINE.findall(diff)
    ends = list(accumulate(map(len, texts)))
    secret = {
        number
        for start, end, _ in mask.find(diff)
        for number in range(bisect_right(ends, start), bisect_right(ends, end - 1) + 1)
    }
    pieces: list[str] = []
    at, lost_an_end = 0, False
    while at < len(texts):
        lines = _hunk_at(texts, at, secret)
        if any(line.is_left_out for line in lines):
            for part in _parts(lines):
                pieces += [_header(part), *(line.text for line in part)]
                lost_an_end |= part[-1].text[0] != " " and part[-1] != lines[-1]
        else:
            pieces += texts[at : at + 1 + len(lines)]
        at += 1 + len(lines)
    return Trimmed("".join(pieces), lost_an_end)


def _hunk_at(texts: list[str], at: int, secret: set[int]) -> list[_Line]:
    """Returns the lines of the hunk whose header is this line, if it is one."""
    header = _HEADER.match(texts[at])
    if not header:
        return []
    old_start, old_size, new_start, new_size = map(int, header.groups("1"))
    old, new = old_start - bool(old_size), new_start - bool(new_size)
    last = (old + old_size, new + new_size)
    lines: list[_Line] = []
    while (old, new) != last and (at := at + 1) < len(texts):
        sign = texts[at][0]
        lines.append(_Line(texts[at], old, new, sign == " " and at in secret))
        old, new = old + (sign != "+"), new + (sign != "-")
    return lines


def _parts(lines: list[_Line]) -> Iterator[list[_Line]]:
    for is_left_out, group in groupby(lines, lambda line: line.is_left_out):
        part = list(group)
        if not is_left_out and any(line.text[0] in "+-" for line in part):
            yield part


def _header(part: list[_Line]) -> str:
    old_size = sum(line.text[0] != "+" for line in part)
    new_size = sum(line.text[0] != "-" for line in part)
    old, new = part[0].old + bool(old_size), part[0].new + bool(new_size)
    return f"@@ -{old},{old_size} +{new},{new_size} @@\n"
