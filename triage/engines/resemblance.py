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
_TELLING_LENGTH = 28
_STEM_LENGTH = 7
_NEIGHBOURS = 7
_CLOSE, _FAINT = 0.55, 0.25  # cosines
_FEWEST_SHARED = 5  # terms, which is three words in a row
_MOST_OF_IT = 0.75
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
            if len(shared := terms & known) >= _FEWEST_SHARED:
                in_common, known_weight = self._weight(shared), self._weight(known)
                cosine = in_common / (length * math.sqrt(known_weight))
                # Prose around a known message lowers the cosine, but not this share.
                share, is_long = in_common / known_weight, len(known) > 2 * _FEWEST_SHARED
                similarity = max(cosine, _CLOSE) if share >= _MOST_OF_IT and is_long else cosine
                best[signature] = max(similarity, best.get(signature, 0))
        ranked = sorted(best, key=lambda signature: -best[signature])[:_NEIGHBOURS]
        return [Resemblance(signature.kind, signature, best[signature]) for signature in ranked]

    def _weight(self, terms: set[str]) -> float:
        return sum(self._weights.get(term, self._unseen_weight) for term in terms)


@cache
def _index() -> _Index:
    causes = (item for item in built_in().signatures if item.rank not in {"noise", "wrapper"})
    # Nothing is called an unsafe pickle without the loader's own words.
    return _Index([item for item in causes if item.kind not in {"unknown", "unsafe-pickle"}])


def _wordings(signature: Signature) -> list[str]:
    if re.search(r"frames|source|own_code|library|mentions", signature.requires or ""):
        # Its short wordings, such as `KeyError`, mean this only in one place.
        return [item.outline for item in signature.patterns if item.fixed_length >= _TELLING_LENGTH]
    messages = (example.strip().rpartition("\n")[2] for example in signature.examples)
    return [*messages, *(pattern.outline for pattern in signature.patterns)]


def _terms(text: str) -> set[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text[:_READ_CHARACTERS].split("Did you mean")[0])
    words = [word[:_STEM_LENGTH] for word in re.findall("[a-z]{2,}", spaced.lower())]
    return {*words, *map(" ".join, pairwise(words))}
