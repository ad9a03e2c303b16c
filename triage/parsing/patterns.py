"""Matches a message as its program words it, with `{name:type}` where values go."""

import re
import time
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any, cast

from ..core.findings import Value

_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{(?P<name>\w*)(?::(?P<type>\w+))?\}")
_UNITS = {"": 0, "K": 1, "M": 2, "G": 3, "T": 4}
_SHORTEST_KEY = 6
_LONGEST_TEMPLATE = 2000
_MOST_SECONDS = 0.7  # for all the searches of one diagnosis, which reads its signatures anew


def _bytes(text: str) -> float:
    number = re.split(r"[^\d.]", text, maxsplit=1)[0]
    unit = text[len(number) :].strip()[:1]
    return float(number) * 1024 ** _UNITS.get(unit, 0)


_TYPES: dict[str, tuple[str, Callable[[str], Value]]] = {
    "int": (r"-?\d{1,18}", int),
    "float": (r"-?\d{1,18}(?:\.\d{1,18})?(?:e[+-]?\d{1,2})?", float),
    "size": (r"\d{1,18}(?:\.\d{1,6})?\s*(?:[KMGT]i?B|bytes)", _bytes),
    "name": (r"\w(?:[\w.]{0,200}\w)?", str),
    "word": (r"\S{1,400}", str),
    "line": (r"[^\n]{0,400}", str.strip),
    "text": (r"[\s\S]{0,400}?", lambda text: " ".join(text.split())),
}


def squash(text: str) -> str:
    return "".join(text.split())


class Pattern:
    """Matches however the message was wrapped: at a space, or in the middle of a word."""

    def __init__(self, template: str, anchor: str | None = None) -> None:
        """Takes the anchor of a wording that was checked earlier, and parses it only on use."""
        self.template = template
        self.anchor = anchor or self._checked_anchor()
        self.key = self.anchor.replace(" ", "")

    def _checked_anchor(self) -> str:
        if len(self.template) > _LONGEST_TEMPLATE:
            raise ValueError(f"a wording has over {_LONGEST_TEMPLATE:,} characters")
        for _, type_name in self._slots:
            if type_name not in _TYPES:
                raise ValueError(f"{self.template!r} uses the unknown type {type_name!r}")
        anchor = " ".join(max(self._literals, key=len).split())
        if len(squash(anchor)) < _SHORTEST_KEY:
            raise ValueError(f"{self.template!r} needs {_SHORTEST_KEY} fixed characters in a row")
        return anchor

    @cached_property
    def _literals(self) -> list[str]:
        literals, position = [""], 0
        for found in _PLACEHOLDER.finditer(self.template):
            literals[-1] += self.template[position : found.start()]
            position = found.end()
            if found["name"] is None:
                literals[-1] += found[0][0]
            else:
                literals.append("")
        literals[-1] += self.template[position:]
        return literals

    @cached_property
    def _slots(self) -> list[tuple[str, str]]:
        gaps = (
            found for found in _PLACEHOLDER.finditer(self.template) if found["name"] is not None
        )
        return [(found["name"], found["type"] or "text") for found in gaps]

    @property
    def names(self) -> set[str]:
        return {name for name, _ in self._slots if name}

    @property
    def fixed_length(self) -> int:
        return sum(map(len, self._literals))

    def may_match(self, squashed: str) -> bool:
        """Rules out a match far more quickly than compiling the pattern would."""
        return self.key in squashed and all(squash(text) in squashed for text in self._literals)

    @property
    def outline(self) -> str:
        return "…".join(self._literals)

    def search(self, text: str) -> Iterator[tuple[int, int, dict[str, Value]]]:
        for found in self._matches(text):
            values = {
                name: _TYPES[type_name][1](value)
                for (name, type_name), value in zip(self._slots, found.groups(), strict=True)
                if name
            }
            yield found.start(), found.end(), values

    def _matches(self, text: str) -> Iterable[re.Match[str]]:
        return self._regex.finditer(text)

    @cached_property
    def _regex(self) -> re.Pattern[str]:
        return re.compile(self._expression)

    @cached_property
    def _expression(self) -> str:
        parts = [_literal(self._literals[0])]
        for (_, type_name), literal in zip(self._slots, self._literals[1:], strict=True):
            parts += [f"({_TYPES[type_name][0]})", _literal(literal)]
        boundary = "" if self._literals[0] else r"(?<![\w.])"
        return boundary + r"\n?".join(part for part in parts if part)


class SlowPattern(Exception):
    """Says that a wording takes too long to match."""


class TimedPattern(Pattern):
    """Gives up after a time, since each gap in a wording multiplies the ways to match it."""

    def __init__(self, template: str) -> None:
        super().__init__(template)
        self._seconds_left = _MOST_SECONDS

    def _matches(self, text: str) -> Iterable[re.Match[str]]:
        import regex  # slow to load; unlike `re`, it takes a time limit

        compiled, start = cast(Any, regex).compile(self._expression), time.thread_time()
        try:
            return list(compiled.finditer(text, timeout=max(self._seconds_left, 0)))
        except TimeoutError:
            raise SlowPattern(
                f"the wording {self.template[:80]!r} takes too long to match. Give it fewer gaps."
            ) from None
        finally:
            self._seconds_left -= time.thread_time() - start


def _literal(text: str) -> str:
    words = re.split(r"\s+", text)
    return r"\s*+".join(r"\n?".join(map(re.escape, word)) for word in words)
