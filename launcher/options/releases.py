"""Tells which releases of a framework can have written a log, by its frames and its options.

Version numbers would mislead, since a fork keeps the number that it started from.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from ...triage.core.data_files import Table

ApiVersion = tuple[int, ...]


class Release(Table, frozen=True):
    """Lists what a release was the first to have, and the first to lack.

    A place is the end of a file's path, with `:function` where only that came or went. An option
    stands for all that are under it.
    """

    version: ApiVersion
    added_places: tuple[str, ...] = ()
    removed_places: tuple[str, ...] = ()
    added_options: tuple[str, ...] = ()
    removed_options: tuple[str, ...] = ()


@dataclass(frozen=True)
class ReleaseRange:
    """Holds the releases from `since` up to, but not including, `before`. The default is all."""

    since: ApiVersion = ()
    before: ApiVersion | None = None
    absent_options: tuple[str, ...] = ()  # none of these releases has them

    def overlaps(self, since: ApiVersion, before: ApiVersion | None) -> bool:
        return _is_below(self.since, before) and _is_below(since, self.before)

    def is_within(self, since: ApiVersion, before: ApiVersion | None) -> bool:
        ends_in_time = before is None or (self.before is not None and self.before <= before)
        return since <= self.since and ends_in_time

    def lacks(self, option: str) -> bool:
        return _is_under(option, self.absent_options)


ANY_RELEASE = ReleaseRange()


def range_shown_by(
    releases: Sequence[Release], places: Iterable[tuple[str, str]], options: Collection[str]
) -> ReleaseRange:
    """Returns the releases that have all of these options and places, each a path and a function.

    `releases` are in rising order.
    """
    seen = {f"/{text}" for path, function in places for text in (path, f"{path}:{function}")}

    def shows(marked_places: Sequence[str], marked_options: Sequence[str]) -> bool:
        endings = tuple(f"/{place}" for place in marked_places)
        has_place = any(text.endswith(endings) for text in seen)
        return has_place or any(_is_under(name, marked_options) for name in options)

    reached = [item.version for item in releases if shows(item.added_places, item.added_options)]
    unreached = [
        item.version for item in releases if shows(item.removed_places, item.removed_options)
    ]
    since, before = max(reached, default=()), min(unreached, default=None)
    if before is not None and before <= since:
        # A commit between two releases, or a fork that took a later feature, can be like either.
        versions = [item.version for item in releases]
        since, before = (
            max((version for version in versions if version < before), default=()),
            min((version for version in versions if version > since), default=None),
        )
    absent: list[str] = []
    for item in releases:
        if item.version <= since:
            absent += item.removed_options
        elif not _is_below(item.version, before):
            absent += item.added_options
    return ReleaseRange(since, before, tuple(absent))


def _is_below(version: ApiVersion, end: ApiVersion | None) -> bool:
    return end is None or version < end


def _is_under(option: str, sections: Iterable[str]) -> bool:
    return any(f"{option}.".startswith(f"{section}.") for section in sections)
