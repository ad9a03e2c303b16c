"""Finds the record of an exception that a log shows."""

import re
from binascii import crc32
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import groupby

from ..core.crash_values import FrameValues, RecordedCrash
from .frames import Frame, library_of
from .log import Log
from .tracebacks import Raised

_MOST_PROCESSES = 8  # that an exception is followed through
_LINES_PER_FRAME = 8
# Ray and Hydra leave these out of what they print.
_UNPRINTED = {"ray", "hydra", "omegaconf", "python"}
_RAY_TASK = re.compile(r"ray::.*\(pid=(\d{1,10})")
_LOADER_WORKER = re.compile(r"in DataLoader worker process (\d{1,10})")
_PID = re.compile(r"pid=(\d{1,10})")
_RANK = re.compile(r"rank (\d{1,10})")


def values_of(
    raised: Raised | None, log: Log, crashes: Sequence[RecordedCrash]
) -> tuple[FrameValues, ...]:
    """Returns the frames that have values, innermost last, with those that waited for a worker."""
    frames: list[FrameValues] = []
    for _ in range(_MOST_PROCESSES):
        if not raised or not crashes:
            break
        frames[:0] = [frame for frame in _own_frames(raised, log, crashes) if frame.variables]
        raised = raised.previous if raised.link == "ray" else None
    return tuple(frames)


def _own_frames(
    raised: Raised, log: Log, crashes: Sequence[RecordedCrash]
) -> tuple[FrameValues, ...]:
    alike = [crash for crash in crashes if _has_class_and_message(crash, raised)]
    fitting = [(crash, places) for crash in alike if (places := _printed_places(crash, raised))]
    if not fitting:
        return ()
    # An exception that was logged on its way out has a record of each length.
    longest = max(len(places) for _, places in fitting)
    fitting = [(crash, places) for crash, places in fitting if len(places) == longest]
    origin = _origin(raised, log)
    first, places = min(fitting, key=lambda pair: (-_agreement(pair[0], origin), pair[0].time))
    latest, latest_places = max(
        (pair for pair in fitting if pair[0].pid == first.pid), key=lambda pair: pair[0].time
    )
    if _has_same_values(first, latest):
        return first.frames[: places[0] + 1]
    # Only the first and the latest of a process's repeats are recorded.
    if _leads_its_repeats(raised, log.exceptions):
        return first.frames[: places[0] + 1]
    is_last = _leads_its_repeats(raised, reversed(log.exceptions))
    return latest.frames[: latest_places[0] + 1] if is_last else ()


def _has_class_and_message(crash: RecordedCrash, raised: Raised) -> bool:
    if crash.exception.partition("(")[0] != raised.type.rpartition(".")[2]:
        return False
    length, checksum = crash.message_check
    letters = re.sub(r"[^A-Za-z0-9]", "", raised.text.partition(":")[2])
    return crc32(letters[:length].encode()) == checksum


def _printed_places(crash: RecordedCrash, raised: Raised) -> list[int]:
    """Returns where the printed frames are in the record, innermost first, if they all are."""
    places: list[int] = []
    end = len(crash.frames)
    # Python folds a recursion's equal frames, so they count as one.
    printed = [frame for frame, _ in groupby(raised.frames) if frame.function]
    for frame in reversed(printed):
        at = next((at for at in reversed(range(end)) if _is_same(crash.frames[at], frame)), None)
        if at is None:
            # Where the record has no more frames, the others are those of another process.
            return places if _are_unprinted(crash.frames[:end]) else []
        if not places and not _are_unprinted(crash.frames[at + 1 :]):
            return []
        places.append(at)
        end = at
    return places


def _is_same(recorded: FrameValues, printed: Frame) -> bool:
    if (recorded.line, recorded.function) != (printed.line, printed.function):
        return False
    # Rich prints absolute paths, and wraps long ones.
    return recorded.path.endswith(printed.path) or printed.path.endswith(recorded.path)


def _are_unprinted(frames: Sequence[FrameValues]) -> bool:
    places = (Frame(frame.path, frame.line, frame.function) for frame in frames)
    return all(library_of(place) in _UNPRINTED for place in places)


def _origin(raised: Raised, log: Log) -> tuple[int | None, ...]:
    """Returns the pid, the rank and the data-loader worker that the log names for it."""
    header = raised.lines[0]
    end = bisect_left(log.lines, header.number, key=lambda line: line.number)
    start = max(0, end - _LINES_PER_FRAME * (len(raised.frames) + 1))
    above = "\n".join(line.text for line in log.lines[start:end] if line.worker == header.worker)
    above = above if raised.link == "ray" else ""
    pid = _last(_RAY_TASK, above) or _last(_PID, header.worker or "")
    return pid, _last(_RANK, header.worker or ""), _last(_LOADER_WORKER, above)


def _last(pattern: re.Pattern[str], text: str) -> int | None:
    found = pattern.findall(text)
    return int(found[-1]) if found else None


def _agreement(crash: RecordedCrash, origin: tuple[int | None, ...]) -> int:
    pairs = zip(origin, (crash.pid, crash.rank, crash.loader_worker), strict=True)
    return sum(named is not None and named == own for named, own in pairs)


def _has_same_values(first: RecordedCrash, second: RecordedCrash) -> bool:
    return repr(first.frames) == repr(second.frames)  # a NaN is not equal to itself


def _leads_its_repeats(raised: Raised, exceptions: Iterable[Raised]) -> bool:
    return next((other for other in exceptions if _looks(other) == _looks(raised)), None) is raised


def _looks(raised: Raised) -> object:
    return raised.lines[0].worker, raised.lines[0].text, raised.frames
