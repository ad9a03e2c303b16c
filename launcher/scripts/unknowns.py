"""Marks what an import cannot know, and remembers which variables would settle each mark."""

import re
from collections import defaultdict
from collections.abc import Collection, Generator, Iterable
from contextlib import contextmanager

from ..settings import UNKNOWN_END, UNKNOWN_START
from .effort import COPIED_ITEM, Effort

MARK = re.compile(f"{UNKNOWN_START}[^{UNKNOWN_START}{UNKNOWN_END}]*+{UNKNOWN_END}")


class Undecidable(Exception):
    """Only running something could tell."""


def marked(source: str) -> str:
    text = " ".join(source.replace(UNKNOWN_START, "").replace(UNKNOWN_END, "").split())
    return f"{UNKNOWN_START}{text[:200]}{UNKNOWN_END}"


def known(text: str) -> str:
    if UNKNOWN_START in text:
        raise Undecidable(text)
    return text


class Unknowns:
    """Is shared by all the states of one import. A script's arguments are named 1, 2 and so on."""

    def __init__(
        self, *, asks: bool = False, empty: Collection[str] = (), decides: bool = True
    ) -> None:
        """With `asks`, an unset variable is marked unless it is in `empty`.

        With `decides`, conditions take it as empty all the same.
        """
        self.asks, self._empty, self._decides = asks, empty, decides
        self.unset: dict[str, str] = {}  # the mark of each unset variable that was read
        self.optional: set[str] = set()  # those that the script tests for being empty
        self.computed: dict[str, str] = {}  # variables with an unknown source, and that source
        self.worked_out: list[tuple[str, str]] = []  # commands about the time or the machine
        self.reads: list[str] = []  # the variables behind each mark that was read, in order
        self._causes: defaultdict[str, set[str]] = defaultdict(set)
        self._unset_marks: set[str] = set()
        self._spread: set[str] = set()
        self._tested_for_empty: Collection[str] | None = None  # None outside a condition
        self.effort = Effort()

    def value_of_unset(self, name: str) -> str | None:
        if not self.asks or name in self._empty:
            return None
        mark = self.unset.setdefault(name, marked(f"${name}"))
        self._unset_marks.add(mark)
        self._causes[mark].add(name)
        return mark

    def seen(self, name: str, text: str) -> str:
        """Notes that a variable with this value is read, and returns what the reader gets."""
        if UNKNOWN_START not in text:
            return text
        causes = self.causes_of([text])
        self.effort.spend(text.count(UNKNOWN_START) + len(causes))
        self.reads += sorted(causes)
        if self._tested_for_empty is None or not self._decides:
            return text
        rest = self.without_unset(text)
        if not rest and name in self._tested_for_empty:
            self.optional |= causes
        return rest

    def without_unset(self, text: str) -> str:
        return MARK.sub(lambda found: "" if found[0] in self._unset_marks else found[0], text)

    @contextmanager
    def in_condition(self, tested_for_empty: Collection[str] = ()) -> Generator[None]:
        outer, self._tested_for_empty = self._tested_for_empty, tested_for_empty
        try:
            yield
        finally:
            self._tested_for_empty = outer

    def mark(self, source: str, since: int) -> str:
        """Returns a mark that depends on what was read from that place in `reads` on."""
        mark = marked(source)
        self.blame([mark], self.reads[since:])
        return mark

    def blame(self, texts: Iterable[str], names: Collection[str]) -> None:
        for mark in set(MARK.findall(" ".join(texts))):
            self.effort.spend(1 + len(names) * COPIED_ITEM)
            self._causes[mark].update(names)

    def causes_of(self, texts: Iterable[str]) -> set[str]:
        marks = set(MARK.findall(" ".join(texts)))
        return set[str]().union(*(self._causes[mark] for mark in marks))

    def spread(self, text: str) -> str:
        """Notes that each mark in the text may stand for any number of words, and returns it."""
        self._spread.update(set(MARK.findall(text)) - self._unset_marks)
        return text

    def is_spread(self, texts: Iterable[str]) -> bool:
        return not self._spread.isdisjoint(MARK.findall(" ".join(texts)))
