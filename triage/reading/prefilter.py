"""Picks the parts of a long log that are worth cleaning, in one pass over its raw bytes."""

import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import Any, NamedTuple

import hyperscan
import numpy

from ..core.step_lines import step_line_forms

_HEAD_BYTES = 64 << 10
_TAIL_CHUNKS = 2
_BEFORE, _AFTER = 16 << 10, 12 << 10
_SEAM_BYTES = 256
_WINDOWS_PER_ANCHOR = 2
_MOST_WINDOWS = 48
_LONGEST_ANCHOR = 48
_BATCH = 8

_PROGRESS, _TRACEBACK = 0, 1


class Part(NamedTuple):
    offset: int
    line: int  # of its first byte
    data: bytes


class _Chunk(NamedTuple):
    part: Part
    anchors: dict[int, int]  # where each first ends


def prefilter(chunks: Iterator[bytes], literals: Iterable[str]) -> list[Part]:
    """Returns the start, the end, the last step, and what surrounds the first few of each message.

    Messages are counted from the start, and again from the last step, since training outlived
    those before it.
    """
    kept: list[Part] = []
    since_step: list[Part] = []
    seen, seen_since_step = Counter[int](), Counter[int]()
    latest: dict[int, list[Part]] = {}
    tail = deque[Part](maxlen=_TAIL_CHUNKS)
    for before, chunk, after in _with_neighbours(_scanned(chunks, literals)):
        around = [item.part for item in (before, chunk, after) if item]
        tail.append(chunk.part)
        if not before:
            kept.append(chunk.part._replace(data=chunk.part.data[:_HEAD_BYTES]))
        if _PROGRESS in chunk.anchors:
            since_step, seen_since_step, latest = [], Counter[int](), {_PROGRESS: around[-2:]}
        elif _TRACEBACK in chunk.anchors:
            latest[_TRACEBACK] = around[-2:]
        for anchor, end in chunk.anchors.items():
            books = [(kept, seen)]
            if _PROGRESS not in chunk.anchors:
                books.append((since_step, seen_since_step))
            for windows, counts in books:
                # Once there are many, only a message that is new gets one.
                allowed = _WINDOWS_PER_ANCHOR if len(windows) < _MOST_WINDOWS else 1
                if counts[anchor] < allowed:
                    counts[anchor] += 1
                    windows += _window(around, chunk.part.offset + end)
    return _merged([*kept, *since_step, *chain(*latest.values()), *tail])


def _scanned(chunks: Iterator[bytes], literals: Iterable[str]) -> Iterator[_Chunk]:
    """One thread scans while this one reads and counts lines."""
    scanner = _Scanner(literals)
    offset, line = 0, 1
    pending: tuple[list[Part], Future[list[dict[int, int]]]] | None = None
    with ThreadPoolExecutor(1) as pool:
        while True:
            batch = list(islice(chunks, _BATCH))
            found = pool.submit(scanner.scan, batch)
            parts: list[Part] = []
            for data in batch:
                parts.append(Part(offset, line, data))
                offset, line = offset + len(data), line + _newlines(data)
            if pending:
                yield from map(_Chunk, pending[0], pending[1].result())
            if not batch:
                return
            pending = parts, found


class _Scanner:
    def __init__(self, literals: Iterable[str]) -> None:
        anchors = sorted({literal[:_LONGEST_ANCHOR] for literal in literals})
        texts = ["Traceback (most recent call last)", *anchors]
        expressions = [form.encode() for form in step_line_forms()]
        self._database: Any = hyperscan.Database()
        self._database.compile(
            expressions=[*expressions, *(re.escape(text.encode()) for text in texts)],
            ids=[*[_PROGRESS] * len(expressions), *range(_TRACEBACK, len(texts) + _TRACEBACK)],
            flags=hyperscan.HS_FLAG_SINGLEMATCH | hyperscan.HS_FLAG_MULTILINE,
        )
        self._seam = b""

    def scan(self, batch: list[bytes]) -> list[dict[int, int]]:
        results: list[dict[int, int]] = []
        for data in batch:
            across = self._anchors(self._seam + data[:_SEAM_BYTES])
            crossing = {anchor: 0 for anchor, end in across.items() if end > len(self._seam)}
            results.append(self._anchors(data) | crossing)
            self._seam = data[-_SEAM_BYTES:]
        return results

    def _anchors(self, data: bytes) -> dict[int, int]:
        found: dict[int, int] = {}

        def note(anchor: int, _start: int, end: int, _flags: int, _context: object) -> None:
            found[anchor] = end

        self._database.scan(data, match_event_handler=note)
        return found


def _newlines(data: bytes) -> int:
    return int(numpy.count_nonzero(numpy.frombuffer(data, numpy.uint8) == ord("\n")))


def _with_neighbours(
    chunks: Iterator[_Chunk],
) -> Iterator[tuple[_Chunk | None, _Chunk, _Chunk | None]]:
    before, current = None, next(chunks, None)
    while current:
        after = next(chunks, None)
        yield before, current, after
        before, current = current, after


def _window(parts: Sequence[Part], centre: int) -> Iterator[Part]:
    for offset, line, data in parts:
        start, end = max(0, centre - _BEFORE - offset), centre + _AFTER - offset
        if end > 0 and start < len(data):
            yield Part(offset + start, line + data.count(b"\n", 0, start), data[start:end])


def _merged(parts: list[Part]) -> list[Part]:
    merged: list[Part] = []
    for part in sorted(parts, key=lambda part: part.offset):
        last = merged[-1] if merged else None
        if last and part.offset <= last.offset + len(last.data):
            new = part.data[last.offset + len(last.data) - part.offset :]
            merged[-1] = last._replace(data=last.data + new)
        else:
            merged.append(part)
    return merged
