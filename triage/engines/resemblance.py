"""Finds the known message that an unknown one resembles: reworded, truncated or retold."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import pairwise

from ..core.findings import Kind
from .signatures.catalogue import Signature, built_in

_READ_CHARACTERS = 300
_TELLING_LENGTH = 28
_STEM_LENGTH = 7
_CLOSE = 0.55  # a cosine
_FEWEST_SHARED = 5  # terms, which is three words in a row
_MOST_OF_IT = 0.75


def resembled_signature(message: str, kind: Kind) -> Signature | None:
    """Returns the signature of that kind whose message has mostly the same words."""
    return _index(kind).nearest(message)


class _Index:
    """Compares texts by their words and pairs of words, of which the rarer weigh more."""

    def __init__(self, signatures: Sequence[Signature]) -> None:
        self._texts = [(item, _terms(text)) for item in signatures for text in _wordings(item)]
        uses = {(signature, term) for signature, terms in self._texts for term in terms}
        counts = Counter(term for _, term in uses)
        total = len(signatures) + 2
        self._weights = {term: math.log(total / (count + 1)) ** 2 for term, count in counts.items()}
        self._unseen_weight = math.log(total) ** 2

    def nearest(self, message: str) -> Signature | None:
        terms = _terms(message)
        length = math.sqrt(self._weight(terms))
        close: list[tuple[float, Signature]] = []
        for signature, known in self._texts:
            if len(shared := terms & known) >= _FEWEST_SHARED:
                in_common, known_weight = self._weight(shared), self._weight(known)
                cosine = in_common / (length * math.sqrt(known_weight))
                # Prose around a known message lowers the cosine, but not this share.
                share, is_long = in_common / known_weight, len(known) > 2 * _FEWEST_SHARED
                if cosine >= _CLOSE or (share >= _MOST_OF_IT and is_long):
                    close.append((cosine, signature))
        return max(close, key=lambda item: item[0])[1] if close else None

    def _weight(self, terms: set[str]) -> float:
        return sum(self._weights.get(term, self._unseen_weight) for term in terms)


@cache
def _index(kind: Kind) -> _Index:
    """Indexing every kind would make a paste a third slower."""
    alike = (item for item in built_in().signatures if item.kind == kind)
    return _Index([item for item in alike if item.rank not in {"noise", "wrapper"}])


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
