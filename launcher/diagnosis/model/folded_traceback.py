"""Finds the part of a log that shows a failure, with long stretches of frames folded."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from ....triage.core.findings import Evidence
from ....triage.core.numbers import count
from ....triage.parsing.frames import Frame, library_of
from ....triage.parsing.log import Log
from ....triage.parsing.tracebacks import Raised

_MOST_EXCEPTIONS = 3
_INNERMOST_FRAMES = 3
_OWN_FRAMES = 4
_MESSAGE_LINES = 6
_LINES_BEFORE, _LINES_AFTER = 14, 4
_ENVIRONMENT = re.compile(r".*(?:site|dist)-packages/")


def failure_lines(logs: Sequence[Log], evidence: Evidence | None) -> list[str]:
    """Returns the evidence's traceback, or else the lines around it, or else the log's end."""
    log = _log_with(logs, evidence)
    if not log:
        return []
    if evidence and (raised := _raised_at(log, evidence.line)):
        return list(_traceback(raised))
    lines = sorted(
        [*log.messages, *(line for raised in log.exceptions for line in raised.lines)],
        key=lambda line: line.number,
    )
    before = [line.text for line in lines if not evidence or line.number <= evidence.line]
    after = [line.text for line in lines[len(before) :]]
    return [*_distinct(before)[-_LINES_BEFORE:], *_distinct(after)[:_LINES_AFTER]]


def short_path(path: str) -> str:
    """Leaves out where an environment is, which explains nothing and may name the user."""
    return _ENVIRONMENT.sub("site-packages/", path)


def _log_with(logs: Sequence[Log], evidence: Evidence | None) -> Log | None:
    file = evidence and evidence.file
    filled = [log for log in logs if log.lines]
    return next((log for log in filled if not file or log.lines[0].file == file), None)


def _raised_at(log: Log, number: int) -> Raised | None:
    holders = (item for item in log.exceptions if number in {line.number for line in item.lines})
    return next(holders, None)


def _distinct(texts: Sequence[str]) -> list[str]:
    return [text for text, _ in groupby(text.strip() for text in texts)]


def _traceback(raised: Raised) -> Iterator[str]:
    """Ray's wrappers are left out, since `all_frames` has their frames."""
    chain = [raised]
    while raised.previous and len(chain) < _MOST_EXCEPTIONS:
        if raised.link != "ray":
            chain.insert(0, raised.previous)
        raised = raised.previous
    for item in chain:
        if item is not chain[0]:
            yield "That led to:"
        if item.all_frames:
            yield "Traceback (most recent call last):"
            yield from _folded(item.all_frames)
        elif item.source:  # a paste may start below the last frame's own line
            yield f"    {item.source}"
        yield from (line.text.strip() for line in item.lines[:_MESSAGE_LINES])


def _folded(frames: Sequence[Frame]) -> Iterator[str]:
    """Keeps the innermost frames, and the innermost ones of the user's own code."""
    own = [at for at, frame in enumerate(frames) if not library_of(frame)]
    kept = {*own[-_OWN_FRAMES:], *range(len(frames))[-_INNERMOST_FRAMES:]}
    for is_kept, places in groupby(range(len(frames)), kept.__contains__):
        group = [frames[at] for at in places]
        if not is_kept:
            owners = dict.fromkeys(library_of(frame) or "the user's code" for frame in group)
            yield f"  [{count(len(group), 'frame')} in {', '.join(owners)}]"
            continue
        for frame in group:
            yield f'  File "{short_path(frame.path)}", line {frame.line}, in {frame.function}'
            if frame.source:
                yield f"    {frame.source}"
