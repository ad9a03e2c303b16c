"""Holds a cleaned and parsed log that can be searched for messages."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, islice

from ..core.findings import EVIDENCE_LIMIT, Evidence, Value
from ..core.framework_facts import detect_framework, framework_facts
from ..core.step_lines import is_progress
from ..reading.clean import Line, clean
from ..reading.files import Excerpt
from .endings import finishing_line, last_counted_steps, last_reports
from .frames import Frame
from .patterns import Pattern, squash
from .quoted import adopt_quoted_exceptions, complete_last_message
from .tracebacks import Raised, Stream, parse_streams
from .versions import versions_in_text

_STRAGGLERS = 2
_ENOUGH_REPORTS = 10  # more than other ranks print while one of them dies
_ENOUGH_STEPS = 4
_TITLE_LINES = 2
_NEARBY_FRAMES = 200
_LEAD_IN = 150
_WARNING = re.compile(r".{0,300}?(?:\bWARNING\b|\bWARN\b(?<!NCCL WARN)|[Ww]arning[:\]])")


@dataclass(frozen=True)
class Hit:
    """Holds one place where a message was found."""

    lines: tuple[Line, ...]
    values: dict[str, Value]
    raised: Raised | None
    fixed_length: int = 0  # of the wording that matched
    column: int = 0  # where it starts in its first line

    @property
    def first(self) -> Line:
        return self.raised.lines[0] if self.raised else self.lines[0]

    @property
    def is_warning(self) -> bool:
        """Returns whether the program logged it as something that it would get past."""
        if self.raised:
            return self.raised.level in {"DEBUG", "INFO", "WARNING"}
        if self.first.level:
            return self.first.level != "ERROR"
        return _WARNING.match(self.first.text.lstrip()) is not None

    @cached_property
    def evidence(self) -> Evidence:
        text = " ".join(line.text.strip() for line in self.lines)
        start = self.column
        if self.raised and self.lines[0] in self.raised.lines:
            earlier = self.raised.lines[: self.raised.lines.index(self.lines[0])]
            start += sum(len(line.text.strip()) + 1 for line in earlier)
            text = self.raised.text
        if start > EVIDENCE_LIMIT // 2:
            text = f"{text[:_LEAD_IN]} … {text[start - _LEAD_IN :]}"
        first = self.first
        return Evidence(first.number, text[:EVIDENCE_LIMIT], first.worker, first.file)


class Log:
    def __init__(self, excerpt: Excerpt) -> None:
        self.lines = clean(excerpt)
        self._streams = streams = parse_streams(self.lines)
        for stream in streams:
            complete_last_message(stream)
            adopt_quoted_exceptions(stream)
        self._searchable = [_Searchable(stream) for stream in streams]
        self.squashed = "\n".join(part.squashed for part in self._searchable)
        self._found: dict[tuple[Pattern, ...], list[Hit]] = {}
        exceptions = (raised for stream in streams for raised in stream.exceptions)
        self.exceptions = sorted(exceptions, key=lambda raised: raised.lines[0].number)
        self.frames: list[Frame] = [frame for stream in streams for frame in stream.frames]
        self.truncated_traceback = next(
            (item.truncated_at for item in streams if item.truncated_at), None
        )

    @cached_property
    def text(self) -> str:
        """Returns everything, source lines and option dumps included."""
        return "\n".join(line.text for line in self.lines)

    @cached_property
    def last_line(self) -> Line | None:
        return next((line for line in reversed(self.lines) if line.text.strip()), None)

    @cached_property
    def messages(self) -> list[Line]:
        """Returns what the programs said, outside their exceptions."""
        lines = (item.line for part in self._streams for item in part.messages if not item.raised)
        return sorted(lines, key=lambda line: line.number)

    @cached_property
    def framework(self) -> str | None:
        workers = {line.worker for line in self.lines}
        return detect_framework(self.text + "".join(f"({worker})" for worker in workers))

    @cached_property
    def variant(self) -> str | None:
        """Returns the variant of its framework that the log shows, such as `megatron`."""
        return framework_facts()[self.framework].variant_in(self.text) if self.framework else None

    @cached_property
    def versions(self) -> dict[str, str]:
        """Returns the versions that its banners, package lists and paths show."""
        return versions_in_text(self.text)

    def frames_near(self, hit: Hit) -> list[Frame]:
        """Returns the hit's own traceback, or the log's for a message without one."""
        return (hit.raised and hit.raised.all_frames) or self.frames[:_NEARBY_FRAMES]

    def outlived(self, hit: Hit) -> bool:
        """Returns whether training went on after this error."""
        if self._heads_truncated_traceback(hit):
            return False
        if self._reporting_since > hit.first.number:
            return True
        if hit.raised and hit.raised.frames and self._finish_line > hit.first.number:
            return True
        later = [line for line in self._last_steps if line.number > hit.first.number]
        if hit.raised and hit.raised.reached_top_level:
            # Other processes' lines can still be on their way when the main one dies.
            own = any(line.worker == hit.first.worker for line in later)
            return own or len(later) > _STRAGGLERS
        return bool(later)

    def _heads_truncated_traceback(self, hit: Hit) -> bool:
        """Returns whether it is a report's title, above steps that came before the error."""
        last = self.truncated_traceback
        if not last or hit.first.number > _TITLE_LINES or hit.first.worker or hit.first.level:
            return False
        return all(line.number < last.number for line in self._last_steps)

    @cached_property
    def _reporting_since(self) -> int:
        """Returns the last line from which enough reports of training follow, or 0."""
        reports = last_reports(self.lines, _ENOUGH_REPORTS)[_ENOUGH_REPORTS - 1 :]
        steps = last_counted_steps(self.lines, _ENOUGH_STEPS)[_ENOUGH_STEPS - 1 :]
        return max((line.number for line in (*reports, *steps)), default=0)

    @cached_property
    def _finish_line(self) -> int:
        """Returns where the log says that all is done, unless a script says so after a crash."""
        finish = finishing_line(self.lines)
        if not finish or "HYDRA_FULL_ERROR" in self.text:
            return 0
        has_crashed = any(raised.ended_program for raised in self.exceptions)
        return 0 if has_crashed else finish.number

    @cached_property
    def _last_steps(self) -> list[Line]:
        steps = (line for line in reversed(self.lines) if is_progress(line.text))
        return list(islice(steps, _STRAGGLERS + 1))

    def find(self, patterns: tuple[Pattern, ...]) -> list[Hit]:
        if patterns not in self._found:
            hits = [
                hit
                for pattern in patterns
                if pattern.key in self.squashed
                for part in self._searchable
                for hit in part.find(pattern)
            ]
            self._found[patterns] = sorted(hits, key=lambda hit: hit.first.number)
        return self._found[patterns]


class _Searchable:
    """Holds one process's messages as one text, so that a match may cross a wrapped line."""

    def __init__(self, stream: Stream) -> None:
        self._messages = stream.messages
        texts = [message.line.text.strip() for message in stream.messages]
        self._text = "\n".join(texts)
        self._starts = [0, *accumulate(len(text) + 1 for text in texts)]
        self.squashed = squash(self._text)

    def find(self, pattern: Pattern) -> Iterator[Hit]:
        if not pattern.may_match(self.squashed):
            return
        previous = None
        for start, end, values in pattern.search(self._text):
            first, last = (bisect_right(self._starts, at) - 1 for at in (start, end - 1))
            if first != previous:  # one per line is enough, however long the line
                messages = self._messages[first : last + 1]
                lines, column = tuple(item.line for item in messages), start - self._starts[first]
                yield Hit(lines, values, messages[0].raised, pattern.fixed_length, column)
            previous = first
