"""Says, before it runs, how long the result of a template's filter, method or operator can be.

Most give little more than they are given. Those here grow with a number, or with the product of two
lengths, so that one use can fill the memory. The values are already known to be small.
"""

import re
from collections.abc import Mapping, Sequence, Sized
from typing import Any

_BY_A_NUMBER = {"center", "ljust", "rjust", "zfill", "batch", "slice", "round", "to_bytes"}
_BY_EACH_CHARACTER = {"expandtabs", "translate", "tojson", "urlize"}
_FORMAT = re.compile(r"%(?:\([^()]*\))?[-+ #0]*+([\d.*]*)|\{[^{}:]*:((?:[^{}]|\{[^{}]*\})*+)\}")
_LONGEST_WIDTH = 18  # in digits


def longest_result(
    name: str, subject: Any, arguments: Sequence[Any], named: Mapping[str, Any]
) -> int:
    """Returns a bound on what a filter or a method adds to its subject, in characters or items."""
    given = [*arguments, *named.values()]
    if name in _BY_A_NUMBER:
        return _widest(given)
    if name in _BY_EACH_CHARACTER:
        return len(str(subject)) * _widest(given)
    match name:
        case "format" | "format_map":
            return formatted_length(subject, given)
        case "replace":
            old, new = [*arguments, named.get("old", ""), named.get("new", "")][:2]
            new = named.get("new", new)
            return _text(subject).count(_text(old)) * len(_text(new))
        case "indent":
            return (len(_text(subject).splitlines()) + 1) * _widest(given)
        case "wordwrap":
            separator = named.get("wrapstring", arguments[2] if arguments[2:] else "")
            return len(_text(subject)) * len(_text(separator)) + _quadratic(subject, subject)
        case "striptags":
            return _quadratic(subject, subject)
        case "strip" | "lstrip" | "rstrip" | "trim" | "rfind" | "rindex" | "rsplit" | "rpartition":
            return _quadratic(subject, given)
        case "_closest":
            return min(_count(given[0]), 200) * len(str(given[1:])) // 10
        case "generate_lorem_ipsum":
            return 1000 + _widest(given) ** 2 * 10
        case "join":  # the filter joins its subject, and the method its argument
            return _count(subject) * max(map(_count, given), default=0)
        case _:
            return 0


def formatted_length(form: Any, values: Any) -> int:
    """Returns a bound for both `form % values` and `form.format(…)`."""
    text, printed = _text(form), str(values)
    widths = " ".join(map("".join, _FORMAT.findall(text)))
    places = text.count("%") + text.count("{")
    is_computed = "*" in widths or "{" in widths
    numbers = re.findall(r"\d+", f"{widths} {printed}" if is_computed else widths)
    widest = max((int(number[:_LONGEST_WIDTH]) for number in numbers), default=0)
    return places * (widest + len(printed))


def _quadratic(one: Any, other: Any) -> int:
    """Counts the time of what compares each character with each other one as a length."""
    return len(str(one)) * len(str(other)) // 1000


def _text(value: Any) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)


def _count(value: Any) -> int:
    return len(value) if isinstance(value, Sized) else len(str(value))


def _widest(values: Sequence[Any]) -> int:
    widths = (abs(item) if isinstance(item, int) else len(str(item)) for item in values)
    return max(widths, default=0)
