"""A cleaned and parsed log that can be searched for messages."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, islice

from .cleaning import Line, clean
from .findings import EVIDENCE_LIMIT, Evidence
from .patterns import Pattern, Value, squash
from .source import Excerpt
from .tracebacks import Frame, Raised, Stream, parse_streams

# Only a finished step or a clean finish shows that training outlived an error.
_PROGRESS = re.compile(
    r"step[: ] ?\d+(?: - \S+:|[ ,|]+(?:loss|reward))|Step \d+$|\{'(?:loss|train_runtime)': "
    r"|(?:Training|Trial \S+) (?:completed|finished)\b",
    re.IGNORECASE,
)
_STRAGGLERS = 2


@dataclass(frozen=True)
class Hit:
    """One place where a message was found."""

    lines: tuple[Line, ...]
    values: dict[str, Value]
    raised: Raised | None

    @property
    def first(self) -> Line:
        return self.raised.lines[0] if self.raised else self.lines[0]

    @property
    def evidence(self) -> Evidence:
        matched = _joined(self.lines)
        text = self.raised.text if self.raised else matched
        if self.raised and self.lines[0] != self.first and matched not in text[:EVIDENCE_LIMIT]:
            text = f"{self.first.text.strip()[:150]} … {matched}"
        return Evidence(self.first.number, text[:EVIDENCE_LIMIT], self.first.worker)


class Log:
    def __init__(self, excerpt: Excerpt) -> None:
        self.skipped_bytes = excerpt.skipped_bytes
        self.lines = clean(excerpt.lines)
        streams = parse_streams(self.lines)
        self._searchable = [_Searchable(stream) for stream in streams]
        self._squashed = "\n".join(part.squashed for part in self._searchable)
        exceptions = (raised for stream in streams for raised in stream.exceptions)
        self.exceptions = sorted(exceptions, key=lambda raised: raised.lines[0].number)
        self.frames: list[Frame] = [frame for stream in streams for frame in stream.frames]

    @cached_property
    def text(self) -> str:
        """Everything, source lines and option dumps included."""
        return "\n".join(line.text for line in self.lines)

    def outlived(self, hit: Hit) -> bool:
        """Whether training went on after this error."""
        later = [line for line in self._last_steps if line.number > hit.first.number]
        if hit.raised and hit.raised.reached_top_level:
            # Other processes' lines can still be on their way when the main one dies.
            own = any(line.worker == hit.first.worker for line in later)
            return own or len(later) > _STRAGGLERS
        return bool(later)

    @cached_property
    def _last_steps(self) -> list[Line]:
        steps = (line for line in reversed(self.lines) if _PROGRESS.match(line.text.lstrip()))
        return list(islice(steps, _STRAGGLERS + 1))

    def find(self, patterns: tuple[Pattern, ...]) -> list[Hit]:
        hits = [
            hit
            for pattern in patterns
            if pattern.key in self._squashed
            for part in self._searchable
            for hit in part.find(pattern)
        ]
        return sorted(hits, key=lambda hit: hit.first.number)


class _Searchable:
    """One process's messages as one text, so that a match may cross a wrapped line."""

    def __init__(self, stream: Stream) -> None:
        self._messages = stream.messages
        texts = [message.line.text.strip() for message in stream.messages]
        self._text = "\n".join(texts)
        self._starts = [0, *accumulate(len(text) + 1 for text in texts)]
        self.squashed = squash(self._text)

    def find(self, pattern: Pattern) -> Iterator[Hit]:
        if pattern.key not in self.squashed:
            return
        for start, end, values in pattern.search(self._text):
            first, last = (bisect_right(self._starts, at) - 1 for at in (start, end - 1))
            messages = self._messages[first : last + 1]
            yield Hit(tuple(message.line for message in messages), values, messages[0].raised)


def _joined(lines: tuple[Line, ...]) -> str:
    return " ".join(line.text.strip() for line in lines)
