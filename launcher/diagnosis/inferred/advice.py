"""Follows a message that itself says which option or variable to set."""

import re
from collections.abc import Iterator

from ....triage.core.findings import Fix
from ....triage.core.secrets import is_secret
from ...options.values import guessed, shown
from .crash import Crash, safety_of

_SENTENCE_END = re.compile(r"(?<=[\w`'\")][.;!])\s+")
_ASKS = re.compile(
    r"(?i)\b(?:set(?:ting)?|pass(?:ing)?|use|using|add|specify|try|export|requires?|run with)\b"
)
_FORBIDS = re.compile(
    r"(?i)\b(?:not|cannot|never|without|remove|unset|you (?:have|are|passed))\b|n't"
)
_VALUE = r"[`'\"]{0,2}(?P<value>[\w:+-]+(?:[.,][\w:+-]+)*)(?![\w/(\[])"
_SETTINGS = (
    re.compile(rf"(?P<name>[A-Za-z_][\w.-]*)={_VALUE}"),
    re.compile(rf"(?P<name>[A-Za-z_][\w.-]*)[`'\"]? to {_VALUE}"),
    re.compile(rf"--(?P<name>[A-Za-z][\w.-]*\w)(?: (?!-){_VALUE})?"),
)
_VARIABLE = re.compile(r"[A-Z][A-Z\d]*(?:_[A-Z\d]+)+")
# These only make an error say more, or decide which code is loaded.
_NO_FIX = re.compile(r"DEBUG|VERBOS|_LOGS?$|FULL_ERROR|TRACE|LAUNCH_BLOCKING|_DSA$|^LD_|PATH$")
_DETAIL = "The error's message asks for this."


def advised_fixes(crash: Crash) -> Iterator[Fix]:
    for sentence in _SENTENCE_END.split(crash.message):
        asks = _ASKS.search(sentence)
        if not asks or _FORBIDS.search(sentence[max(0, asks.start() - 12) : asks.end()]):
            continue
        found = [item for pattern in _SETTINGS for item in pattern.finditer(sentence, asks.end())]
        for item in sorted(found, key=lambda item: item.start()):
            if fix := _fix(crash, item["name"], item["value"]):
                yield fix


def _fix(crash: Crash, name: str, text: str | None) -> Fix | None:
    safety = safety_of(name)
    option = crash.options.option(name) or crash.options.option(name.rpartition(".")[2])
    if not option:
        is_variable = _VARIABLE.fullmatch(name) and not _NO_FIX.search(name)
        if not text or not is_variable or is_secret(name, text, is_variable=True):
            return None
        is_new = crash.config.variable(name) != text
        return Fix(f"Set {name}={text}", _DETAIL, safety, env={name: text}) if is_new else None
    old, value = crash.config.maybe(option.name), guessed(text or "true")
    if isinstance(old, bool) and not isinstance(value, bool):
        value = True  # the word after a switch is a part of the sentence
    if not crash.may_change(option.name) or shown(value) == option.value:
        return None
    is_word = isinstance(value, str) and not _is_quoted(crash, value)
    if not _is_alike(old, value) or (is_word and value not in option.choices):
        return None
    return crash.setting(option.name, value, _DETAIL, safety)


def _is_quoted(crash: Crash, word: str) -> bool:
    return bool(re.search(rf"[`'\"=]{re.escape(word)}\b|\b{re.escape(word)}[`'\"]", crash.message))


def _is_alike(old: object, new: object) -> bool:
    numbers = {int, float}
    return old is None or new is None or type(old) is type(new) or {type(old), type(new)} == numbers
