"""Blames the option that an error points to, and gives it its usual value or a stated limit."""

import re
from collections.abc import Iterator

from ....triage.core.findings import Fix
from ...options.values import shown
from ..source.syntax import header_of
from .crash import Crash

_NUMBER = re.compile(r"(?<![\w.])-?\d{1,12}(?:\.\d{1,12})?(?:e-?\d{1,2})?(?!\w|\.\d)")
_TOO_LARGE = re.compile(
    r"(?i)exceed|(?<!be )(?:larger|greater|longer|more|bigger) than|at most|maximum"
    r"|too (?:large|long|many)|be (?:less|smaller)|only (?:has|have)|has only| > |<="
)
_TOO_SMALL = re.compile(r"(?i)at least|minimum|too (?:small|short|few)|be (?:larger|greater)|>=")
_STRICT = re.compile(r"(?i)be (?:less|smaller|larger|greater) than(?! or)")
# These are mostly mistakes in the code, whichever option the line happens to read.
_BUGS = {"NameError", "UnboundLocalError", "AttributeError", "TypeError", "KeyError", "SyntaxError"}
_COMMON_NUMBERS = range(5)
_ENOUGH = 2


def limit_fixes(crash: Crash) -> Iterator[Fix]:
    """Yields a fix where the message gives an option's value and one other number, its limit."""
    numbers = _numbers_in(crash.message)
    for name in _suspects(crash):
        value = crash.config.maybe(name)
        if type(value) is not int or len(others := numbers - {value}) != 1:
            continue
        limit, margin = others.pop(), bool(_STRICT.search(crash.message))
        words, margin = (_TOO_LARGE, -margin) if value > limit else (_TOO_SMALL, margin)
        if words.search(crash.message) and limit.is_integer() and limit + margin > 0:
            yield crash.setting(name, int(limit) + margin, "The error's message gives this limit.")


def default_fixes(crash: Crash) -> Iterator[Fix]:
    config = crash.config
    for name in _suspects(crash):
        usual = crash.usual_value(name)
        is_known = name in config.schema.defaults or usual is not None
        if is_known and shown(usual) != shown(config.maybe(name)):
            detail = (
                f"The error points to {name}, so this gives it the value that it has unless you "
                "set it. That is an inference."
            )
            yield crash.setting(name, usual, detail)


def _suspects(crash: Crash) -> list[str]:
    """Returns the options that the user set and that the error points to, most clearly first."""
    if crash.exception in _BUGS and crash.is_in_own_code:
        return []
    places = [] if crash.exception in _BUGS else [crash.own_place, crash.raising_place]
    read = crash.options_read_by(
        part for place in places if place for part in header_of(place.nodes[-1])
    )
    scores = {
        name: _evidence_in_message(crash, name) + _ENOUGH * (name in read)
        for name in filter(crash.may_change, crash.config.set_names())
    }
    return sorted(
        (name for name in scores if scores[name] >= _ENOUGH), key=lambda name: -scores[name]
    )


def _evidence_in_message(crash: Crash, name: str) -> int:
    key, value = name.rpartition(".")[2], crash.config.maybe(name)
    score = 3 if len(key) > 1 and crash.says(key) else 0
    if isinstance(value, str) and len(value) > 1 and crash.says(value):
        score += _ENOUGH
    elif type(value) in {int, float} and value in _numbers_in(crash.message):
        score += 1 if value in _COMMON_NUMBERS else _ENOUGH
    return score


def _numbers_in(message: str) -> set[float]:
    return {float(text) for text in _NUMBER.findall(message)}
