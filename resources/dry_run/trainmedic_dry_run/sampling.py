"""Chooses the rows of a large data set that a dry run reads."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

MOST_ROWS = 1000


def sample(total: int, groups: Iterable[Hashable] = (), most: int = MOST_ROWS) -> list[int]:
    """Returns rows from the first to the last, evenly spaced, and the first row of each group."""
    if total <= most:
        return list(range(total))
    firsts: dict[Hashable, int] = {}
    for index, group in enumerate(groups):
        firsts.setdefault(group, index)
    spaced = {at * (total - 1) // (most - 1) for at in range(most)}
    return sorted(spaced.union(firsts.values()))
