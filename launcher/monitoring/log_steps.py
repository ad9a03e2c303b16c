"""Tells a log's steps from its other lines, cheaply enough for a supervisor to do each second."""

import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ...triage.core.step_lines import step_line_forms
from ..host.appended_lines import tail

_MOST_BYTES, _MOST_LINES = 1 << 16, 100  # at one look; a run that prints more is at work
_LONGEST_LINE = 400
_MOST_KINDS = 1000
_WAITING = re.compile(
    r"No available node types|cannot be scheduled right now|Ignore this message if the cluster is"
    r"|Waiting for register center actor|Tip: use `ray status`|No available shared memory broadcast"
    r"|(?:GET|HEAD) \S{0,80}/(?:health|ready|live|ping|metrics)"
)
_STEP_NUMBER = re.compile(r"(?i)(?<![a-z])(?:step|iter|iteration|epoch)['\"]?[ :=#\[]{0,3}(\d+)")
_FRACTION = re.compile(r"(?<![\d./])(\d+) ?(?:/|of) ?(\d+)(?![\d./]| ?[KMG]i?B)")
_WORKER = re.compile(r"(?i)(?:rank|pid)[ =]?\d+")
_WORD = re.compile(r"(?<![\w-])[A-Za-z_]+(?![\w-])")
_NOT_FINITE = re.compile(
    r"(?i)(loss|norm|kl|reward|score)[\w/]{0,20}['\"]?[:=, ]{1,3}['\"]?(?:[\w.]{1,12}\()?"
    r"[-.]{0,2}(?:nan|inf(?:inity)?)\b"
)


class News(NamedTuple):
    is_progress: bool = False
    not_finite: frozenset[str] = frozenset()  # the words that a NaN or an infinity followed


def not_finite_in(text: str) -> frozenset[str]:
    if not any(word in text for word in ("nan", "NaN", "inf", "Inf")):  # far quicker
        return frozenset()
    return frozenset(word.lower() for word in _NOT_FINITE.findall(text))


class LogSteps:
    """Until a log has steps, any line is progress. After that, a line that only repeats is not.

    A line's kind is its words, without its numbers. Progress is a step, a count such as 17/500
    that has moved, or a kind of line that is new since the last step.
    """

    def __init__(self, log: Path) -> None:
        self._log, self._size = log, 0
        self._unfinished = ""
        self._counts: dict[tuple[str, ...], list[object]] = {}  # of each kind's last line
        self._since_the_step: set[tuple[str, ...]] = set()
        self._has_stepped = self._is_counting = False
        self.may_have_metrics = False
        self.last_line = ""  # with its newline, if it has one
        self.grew_at = 0.0

    @property
    def has_steps(self) -> bool:
        return self._has_stepped or self._is_counting

    def note_a_step(self) -> None:
        """Takes a step that the log may not show."""
        self._has_stepped = self.may_have_metrics = True
        self._since_the_step.clear()

    def read(self, now: float) -> News:
        size = self._size
        with suppress(OSError):
            size = self._log.stat().st_size
        if size == self._size:
            return News()
        grown, self._size, self.grew_at = size - self._size, size, now
        is_whole = 0 < grown <= _MOST_BYTES
        text = tail(self._log, grown if is_whole else _MOST_BYTES).decode(errors="replace")
        text = self._unfinished + text if is_whole else text
        self._keep_the_end(text)
        # The unfinished line counts too, since a progress bar has no newline.
        lines = [line[:_LONGEST_LINE] for line in text.splitlines() if line.strip()]
        is_flood = not is_whole or len(lines) > _MOST_LINES
        progress = [self._is_progress(line) for line in lines[-_MOST_LINES:]]
        not_finite = not_finite_in(text)
        self.may_have_metrics |= is_flood or bool(not_finite)
        return News(is_flood or any(progress), not_finite)

    def _keep_the_end(self, text: str) -> None:
        end = text[-_LONGEST_LINE:]
        self._unfinished = re.split(r"[\r\n]", end)[-1]
        if end.strip():
            self.last_line = end[end.rstrip("\n").rfind("\n") + 1 :]

    def _is_progress(self, line: str) -> bool:
        if _WAITING.search(line):
            return False
        kind = (*_WORKER.findall(line), *_WORD.findall(line))
        step_line = _step_line().search(line)
        steps, fractions = _STEP_NUMBER.findall(line), _FRACTION.findall(line)
        if len(self._counts) > _MOST_KINDS:
            self._counts.clear()
            self._since_the_step.clear()
        counts: list[object] = [step_line and step_line[0], steps, fractions]
        before, self._counts[kind] = self._counts.get(kind), counts
        has_moved = before is not None and before != counts
        if (step_line and before != counts) or (steps and has_moved):
            self.note_a_step()
        elif fractions and has_moved:
            done, total = fractions[-1]
            self._is_counting = int(done) < int(total)
        is_new = kind not in self._since_the_step
        self._since_the_step.add(kind)
        return has_moved or is_new or not self.has_steps


@cache
def _step_line() -> re.Pattern[str]:
    """Takes in the number that follows, by which the Trainer's steps differ."""
    return re.compile(rf"(?:{'|'.join(step_line_forms())})['\"]?[-\d.e]*")
