"""Turns the likelihoods of the kinds into a guess, with the advice that goes with its kind."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from ..core.data_files import Table, read_data_file
from ..core.findings import Fix, Kind
from ..parsing.frames import Frame, library_of
from ..parsing.quoted import without_quoted_text
from .wording import likelihoods

_LIKELY, POSSIBLE = 0.5, 0.2
_HEAD_START = 0.2  # of a signature's usual kind
_MOST_POSSIBLE = 2


class _Topic(Table, frozen=True):
    about: str
    step: str
    detail: str

    @property
    def fix(self) -> Fix:
        return Fix(self.step, self.detail, "manual")


class Guess(NamedTuple):
    kind: Kind
    reason: str  # whole sentences
    fixes: tuple[Fix, ...]


def choose_kind(usual: Kind, others: Iterable[Kind], text: str, innermost: Frame | None) -> Guess:
    """Chooses for a message that many causes share. The usual kind needs no reason or advice."""
    likely = likelihoods(without_quoted_text(text), innermost)
    standing: dict[Kind, float] = {usual: likely.get(usual, 0) + _HEAD_START}
    standing |= {kind: likely.get(kind, 0) for kind in others}
    found = by_likelihood(standing)
    is_users = usual == "user-code" and innermost is not None and not library_of(innermost)
    if found.kind == usual or (found.kind == "unknown" and is_users):
        return Guess(usual, "", ())
    return found


def by_likelihood(likely: dict[Kind, float]) -> Guess:
    """Names the likeliest kind if it is likely enough, or else the first two as possibilities."""
    possible: list[Kind] = [kind for kind in _topics() if likely.get(kind, 0) >= POSSIBLE]
    possible.sort(key=lambda kind: -likely[kind])
    topics = [_topics()[kind] for kind in possible[:_MOST_POSSIBLE]]
    if possible and likely[possible[0]] >= _LIKELY:
        reason = f"By its wording, it is probably about {topics[0].about}."
        return Guess(possible[0], reason, (topics[0].fix,))
    subjects = ", or about ".join(topic.about for topic in topics)
    reason = f"It may be about {subjects}." if topics else ""
    return Guess("unknown", reason, tuple(topic.fix for topic in topics))


@cache
def _topics() -> dict[Kind, _Topic]:
    return read_data_file("topics.toml", dict[Kind, _Topic])
