"""Finds the known messages that an unknown one resembles: reworded, truncated or retold."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from ..core.findings import Kind
from .signatures.catalogue import Signature, built_in

_READ_CHARACTERS = 300
_STEM_LENGTH = 7
_NEIGHBOURS = 7
_CLOSE, _FAINT = 0.5, 0.15  # cosines
_AGREEMENT = 0.7


class Resemblance(NamedTuple):
    kind: Kind
    signature: Signature  # the nearest of that kind
    similarity: float

    @property
    def is_close(self) -> bool:
        return self.similarity >= _CLOSE


def resemblance(message: str) -> Resemblance | None:
    """Returns the kind of a close known message, or one that most of the nearest share."""
    nearest = _index().nearest(message)
    if not nearest or nearest[0].similarity < _FAINT:
        return None
    if nearest[0].is_close:
        return nearest[0]
    votes: defaultdict[Kind, float] = defaultdict(float)
    for neighbour in nearest:
        votes[neighbour.kind] += neighbour.similarity**2
    kind = max(votes, key=lambda kind: votes[kind])
    if votes[kind] < _AGREEMENT * sum(votes.values()):
        return None
    return next(neighbour for neighbour in nearest if neighbour.kind == kind)


class _Index:
    """Compares texts by their words and pairs of words, of which the rarer weigh more."""

    def __init__(self, signatures: Sequence[Signature]) -> None:
        self._texts = [(item, _terms(text)) for item in signatures for text in _wordings(item)]
        uses = {(signature, term) for signature, terms in self._texts for term in terms}
        counts = Counter(term for _, term in uses)
        self._weights = {
            term: math.log(len(signatures) / (count + 1)) ** 2 for term, count in counts.items()
        }
        self._unseen_weight = math.log(len(signatures)) ** 2

    def nearest(self, message: str) -> list[Resemblance]:
        terms = _terms(message)
        length = math.sqrt(self._weight(terms))
        best: dict[Signature, float] = {}
        for signature, known in self._texts:
            if shared := terms & known:
                similarity = self._weight(shared) / (length * math.sqrt(self._weight(known)))
                best[signature] = max(similarity, best.get(signature, 0))
        ranked = sorted(best, key=lambda signature: -best[signature])[:_NEIGHBOURS]
        return [Resemblance(signature.kind, signature, best[signature]) for signature in ranked]

    def _weight(self, terms: set[str]) -> float:
        return sum(self._weights.get(term, self._unseen_weight) for term in terms)


@cache
def _index() -> _Index:
    causes = (item for item in built_in().signatures if item.rank not in {"noise", "wrapper"})
    return _Index([signature for signature in causes if signature.kind != "unknown"])


def _wordings(signature: Signature) -> list[str]:
    """A signature with a condition knows its message only in one place, so it says little."""
    if signature.broad and signature.requires:
        return []
    messages = (example.strip().rpartition("\n")[2] for example in signature.examples)
    return [*messages, *(pattern.outline for pattern in signature.patterns)]


def _terms(text: str) -> set[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text[:_READ_CHARACTERS])
    words = [word[:_STEM_LENGTH] for word in re.findall("[a-z]{2,}", spaced.lower())]
    return {*words, *map(" ".join, pairwise(words))}
