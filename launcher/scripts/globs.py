"""Implements Bash's patterns and brace lists."""

import re
from collections.abc import Callable, Iterator
from fnmatch import translate
from itertools import pairwise

from ...triage.core.errors import UserError
from .effort import COPIED_CHARACTER, COPIED_ITEM, SCANNED_CHARACTER, WORD, Effort, require_short
from .grammar import end_of, past_plain

MOST_WORDS = 5000

_RANGE = re.compile(r"(?:-?\d{1,9}\.\.-?\d{1,9}|[a-z]\.\.[a-z]|[A-Z]\.\.[A-Z])(?:\.\.-?\d{1,9})?")


def has_wildcard(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern or "[" in pattern


def matcher(pattern: str, effort: Effort) -> Callable[[str], bool]:
    """Returns the test of whether an entire text fits the pattern."""
    if not has_wildcard(pattern):
        return pattern.__eq__
    # Python looks for the end of each `[` anew, and compiles slowly.
    effort.spend(len(pattern) * (WORD + pattern.count("[") * SCANNED_CHARACTER / 10))
    regex = re.compile(translate(pattern.replace("[^", "[!")))

    def fits(text: str) -> bool:
        effort.spend(1 + len(text) * (1 + len(pattern) / 10) * COPIED_CHARACTER)
        return regex.match(text) is not None

    return fits


def trimmed(text: str, sign: str, pattern: str, effort: Effort) -> str:
    """Does `${text#pattern}`, with the sign `#`, `##`, `%` or `%%`."""
    if not has_wildcard(pattern):
        return text.removeprefix(pattern) if sign[0] == "#" else text.removesuffix(pattern)
    return _trimmed(text, sign, matcher(pattern, effort))


def _trimmed(text: str, sign: str, fits: Callable[[str], bool]) -> str:
    lengths = range(len(text) + 1)
    for length in reversed(lengths) if len(sign) == 2 else lengths:
        if sign[0] == "#" and fits(text[:length]):
            return text[length:]
        if sign[0] == "%" and fits(text[len(text) - length :]):
            return text[: len(text) - length]
    return text


def replaced(text: str, sign: str, pattern: str, new: str, effort: Effort) -> str:
    """Does `${text/pattern/new}`, with the sign `/`, `//`, `/#` or `/%`."""
    if sign in {"/#", "/%"}:
        kept = trimmed(text, sign[1] * 2, pattern, effort)
        is_found = kept != text or matcher(pattern, effort)("")
        if not is_found:
            return text
        return new + kept if sign == "/#" else kept + new
    if not pattern:
        return text
    if has_wildcard(pattern):
        parts = _between_matches(text, matcher(pattern, effort), is_once=sign == "/")
    else:
        parts = text.split(pattern, 1 if sign == "/" else -1)
    effort.spend(len(parts) * COPIED_ITEM)
    require_short(sum(map(len, parts)) + len(new) * (len(parts) - 1))
    return new.join(parts)


def _between_matches(text: str, fits: Callable[[str], bool], *, is_once: bool) -> list[str]:
    parts: list[str] = []
    start = at = 0
    while at < len(text) and not (is_once and parts):
        end = len(text) - len(_trimmed(text[at:], "##", fits))
        if end > at:
            parts.append(text[start:at])
            start = end
        at = max(end, at + 1)
    return [*parts, text[start:]]


def with_braces_expanded(word: str, effort: Effort) -> list[str]:
    """Returns the words that lists such as `{a,b}` and `{1..3}` make of it."""
    marks = _first_list(word, effort) if "{" in word else None
    if not marks:
        return [word]
    items = [word[start + 1 : end] for start, end in pairwise(marks)]
    if items[1:]:
        middles = (inner for item in items for inner in with_braces_expanded(item, effort))
    else:
        middles = _sequence(*items[0].split(".."))
    start, ends = word[: marks[0]], with_braces_expanded(word[marks[-1] + 1 :], effort)
    words: list[str] = []
    for middle, end in ((middle, end) for middle in middles for end in ends):
        if len(words) == MOST_WORDS:
            raise UserError(f"The script has a list in braces of more than {MOST_WORDS:,} words.")
        words.append(start + middle + end)
        effort.spend(1 + len(words[-1]) * COPIED_CHARACTER)
    return words


def _first_list(word: str, effort: Effort) -> list[int] | None:
    """Returns the places of the braces and the commas of the first list that no other holds."""
    effort.spend(len(word) * SCANNED_CHARACTER)
    opened: list[list[int]] = []
    first: list[int] | None = None
    at = 0
    while at < len(word):
        if word[at] == "{":
            opened.append([at])
        elif word[at] == "," and opened:
            opened[-1].append(at)
        elif word[at] == "}" and opened:
            marks = [*opened.pop(), at]
            is_list = len(marks) > 2 or _RANGE.fullmatch(word, marks[0] + 1, at)
            if is_list and (not first or marks[0] < first[0]):
                first = marks
        at = past_plain(word, end_of(word, at))
    return first


def _sequence(first: str, last: str, step: str = "1") -> Iterator[str]:
    start, end = (ord(text) if text.isalpha() else int(text) for text in (first, last))
    direction = 1 if end >= start else -1
    is_padded = any(re.match(r"-?0\d", text) for text in (first, last))
    width = max(len(first), len(last)) if is_padded else 1
    for number in range(start, end + direction, direction * (abs(int(step)) or 1)):
        yield chr(number) if first.isalpha() else f"{number:0{width}}"
