"""Implements Bash's patterns and brace lists."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import pairwise

from .grammar import end_of

_RANGE = re.compile(r"(?:-?\d{1,9}\.\.-?\d{1,9}|[a-z]\.\.[a-z]|[A-Z]\.\.[A-Z])(?:\.\.-?\d{1,9})?")
_LONGEST = 2000


def matches(text: str, pattern: str) -> bool:
    return fnmatchcase(text, pattern.replace("[^", "[!"))


def trimmed(text: str, sign: str, pattern: str) -> str:
    """Does `${text#pattern}`, with the sign `#`, `##`, `%` or `%%`."""
    lengths = range(min(len(text), _LONGEST) + 1)
    for length in reversed(lengths) if len(sign) == 2 else lengths:
        split_at = length if sign[0] == "#" else len(text) - length
        gone, kept = (
            (text[:split_at], text[split_at:])
            if sign[0] == "#"
            else (text[split_at:], text[:split_at])
        )
        if matches(gone, pattern):
            return kept
    return text


def replaced(text: str, sign: str, pattern: str, new: str) -> str:
    """Does `${text/pattern/new}`, with the sign `/`, `//`, `/#` or `/%`."""
    if sign in {"/#", "/%"}:
        kept = trimmed(text, sign[1] * 2, pattern)
        is_found = kept != text or matches("", pattern)
        if not is_found:
            return text
        return new + kept if sign == "/#" else kept + new
    done, at = "", 0
    while at < len(text) and pattern:
        rest = text[at:]
        if re.search(r"[*?\[]", pattern):
            length = len(rest) - len(trimmed(rest, "##", pattern))
        else:
            length = len(pattern) if rest.startswith(pattern) else 0
        if length and sign == "/":
            return done + new + rest[length:]
        done, at = done + (new if length else text[at]), at + (length or 1)
    return done + text[at:]


def with_braces_expanded(word: str) -> Iterator[str]:
    opened: list[list[int]] = []
    outermost: list[int] | None = None
    at = 0
    while at < len(word):
        if word[at] == "{":
            opened.append([at])
        elif word[at] == "," and opened:
            opened[-1].append(at)
        elif word[at] == "}" and opened:
            marks = [*opened.pop(), at]
            is_list = len(marks) > 2 or _RANGE.fullmatch(word, marks[0] + 1, at)
            if is_list and (not outermost or marks[0] < outermost[0]):
                outermost = marks
        at = end_of(word, at)
    if not outermost:
        yield word
        return
    items = [word[start + 1 : end] for start, end in pairwise(outermost)]
    for item in items if items[1:] else _sequence(*items[0].split("..")):
        yield from with_braces_expanded(word[: outermost[0]] + item + word[outermost[-1] + 1 :])


def _sequence(first: str, last: str, step: str = "1") -> Iterator[str]:
    start, end = (ord(text) if text.isalpha() else int(text) for text in (first, last))
    direction = 1 if end >= start else -1
    is_padded = any(re.match(r"-?0\d", text) for text in (first, last))
    width = max(len(first), len(last)) if is_padded else 1
    for number in range(start, end + direction, direction * (abs(int(step)) or 1)):
        yield chr(number) if first.isalpha() else f"{number:0{width}}"
