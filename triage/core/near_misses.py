"""Guesses which name was meant."""

import re
from collections.abc import Iterable

_QUOTED = re.compile(r"""['"`]([^'"`\n]+)['"`]""")


def closest(text: str, candidates: Iterable[str], cutoff: float = 0.6) -> str | None:
    """Returns the most similar candidate, whatever its case, or None if none is similar enough."""
    from difflib import get_close_matches

    by_lower = {name.lower(): name for name in candidates}
    found = get_close_matches(text[:200].lower(), by_lower, 1, cutoff)
    return by_lower[found[0]] if found else None


def listed(text: str) -> list[str]:
    """Returns the names in a message's list, such as `['a', 'b']` or `a, b or c`."""
    return _QUOTED.findall(text) or [
        word.rstrip(".") for word in re.findall(r"[\w./@+-]+", text) if word not in {"or", "and"}
    ]
