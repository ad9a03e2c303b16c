"""Weighs the kinds of failure by a message's words and by where it was raised.

It is one logistic regression per kind. scripts/train_wording.py writes the weights.
"""

import math
import re
from collections.abc import Iterable
from functools import cache
from itertools import pairwise

import msgspec

from ...resources import FOLDER
from ..core.findings import Kind
from ..parsing.frames import Frame, library_of

WEIGHTS_FILE = FOLDER / "wording_weights.json"
WEIGHT_UNIT = 0.01
OWN_CODE = "own"  # stands where a library's name would

_READ_CHARACTERS = 250  # what follows is mostly boilerplate advice
_STEM_LENGTH = 6
_FEWEST_TERMS = 4  # so that one word of a very short message does not count for too much
_PAIRS, _PLACE, _TYPE, _LIBRARY = 0.7, 0.5, 0.3, 0.2  # beside 1 for the single words
_EXCEPTION = re.compile(r"(?:[\w.]+\.)?(\w*(?:Error|Exception|Warning)\w*)(?:\(\w+\))?: ?")
_WORD = re.compile(r"[a-z]{2,}|0\.0|\b0\b|%|[<>=!]=|[\u4e00-\u9fff]")
_VERSION = re.compile(r"\d+(?:\.\d+)+")
_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])")
_ADDRESS = re.compile(r"(?<=://)\S+")


class Weights(msgspec.Struct, frozen=True):
    kinds: list[Kind]
    biases: list[float]
    terms: dict[str, list[int]]  # a kind's index, then its weight in units, and so on


def likelihoods(message: str, innermost: Frame | None) -> dict[Kind, float]:
    """Returns how likely each kind is to be right. More than one can be."""
    weights = _weights()
    scores = list(weights.biases)
    for term, strength in terms(message, _place(innermost)).items():
        row = weights.terms.get(term, [])
        for index, weight in zip(row[::2], row[1::2], strict=True):
            scores[index] += strength * weight * WEIGHT_UNIT
    return {kind: 1 / (1 + math.exp(-scores[index])) for index, kind in enumerate(weights.kinds)}


def terms(message: str, place: str) -> dict[str, float]:
    """Returns what is weighed, each with its strength. A place is "library/file.py:function"."""
    text = _VERSION.sub("0.0", _ADDRESS.sub("", message[:_READ_CHARACTERS]))
    header = _EXCEPTION.match(text)
    exception = header[1] if header else ""
    words = _words(text[header.end() :] if header else text)
    found = _sharing(1, [*words, *_words(header[0] if header else "")])
    found |= _sharing(_PAIRS, map(" ".join, pairwise(words)))
    found[f"type:{exception}"] = _TYPE
    if place:
        library, _, within = place.partition("/")
        found[f"{'own' if library == OWN_CODE else 'library'} type:{exception}"] = _TYPE
        found[f"library:{library}"] = _LIBRARY
        found |= _sharing(_PLACE, (f"@{word}" for word in _words(within.replace(".py", ""))))
    return found


def _words(text: str) -> list[str]:
    return [word[:_STEM_LENGTH] for word in _WORD.findall(_CAMEL_CASE.sub(" ", text).lower())]


def _sharing(strength: float, group: Iterable[str]) -> dict[str, float]:
    """Makes a group of terms equally strong together, however many it has."""
    distinct = dict.fromkeys(group)
    return dict.fromkeys(distinct, strength / math.sqrt(max(len(distinct), _FEWEST_TERMS)))


def _place(frame: Frame | None) -> str:
    if not frame:
        return ""
    library = library_of(frame) or OWN_CODE
    _, found, within = frame.path.rpartition(f"/{library}/")
    return f"{library}/{within if found else frame.path.rpartition('/')[2]}:{frame.function}"


@cache
def _weights() -> Weights:
    return msgspec.json.decode(WEIGHTS_FILE.read_bytes(), type=Weights)
