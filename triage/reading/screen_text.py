"""Turns a block of a raw log into what a terminal would leave on screen, at the speed of a disk.

`as_on_screen` defines the result. Colour codes and redraws can be on every line, so they are cut
out of the entire block at once. Only the lines with anything rarer go through that function.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any

import hyperscan
import numpy as np
import pyarrow  # pyright: ignore[reportMissingTypeStubs]
from numpy.typing import NDArray

from .prefixes import as_on_screen, strip_escapes

Bytes = NDArray[np.uint8]
Places = NDArray[np.intp]

_scanner: Any = hyperscan  # the stubs of both are incomplete
_arrow: Any = pyarrow
_NEWLINE, _RETURN, _ESCAPE = b"\n\r\x1b"
_THREADS = 2
_LONGEST_PARAMETERS = 30
_IS_PARAMETER = np.isin(np.arange(256), list(b"0123456789;?"))
_IS_LETTER = np.array([bytes([byte]).isalpha() for byte in range(256)])
_IS_VISIBLE = (np.arange(256) > ord(" ")) & (np.arange(256) <= ord("~"))
# Whatever else `strip_escapes` removes holds one of these.
_RARE = (
    rb"[\x00-\x08\x0b-\x1f\x7f]",
    rb"\xc2[\x80-\x9f]|\xe2\x80\x8b|\xef\xbb\xbf",
    rb"(?:\^\[|\xef\xbf\xbd|\xe2\x90\x9b|\\x1b|\\033|\\u001b|#033|ESC)\[",
    rb"\[[0-9;]*[0-9]m",
)


def screen_texts(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Yields each block's text in order, while the next ones are worked on."""
    with ThreadPoolExecutor(_THREADS) as pool:
        pending = deque[Future[bytes]]()
        for block in blocks:
            pending.append(pool.submit(screen_text, block))
            if len(pending) > _THREADS:
                yield pending.popleft().result()
        for text in pending:
            yield text.result()


def screen_text(block: bytes) -> bytes:
    """Returns valid UTF-8 that ends in a newline, with a line for each line of the block."""
    block = _as_valid_utf8(block if block.endswith(b"\n") else block + b"\n")
    data = np.frombuffer(block, np.uint8)
    controls = np.flatnonzero(data < ord(" "))
    kinds = data.take(controls)
    ends, returns = controls[kinds == _NEWLINE], controls[kinds == _RETURN]
    starts = np.concatenate(([0], ends[:-1] + 1))
    is_at_end = data.take(returns + 1) == _NEWLINE
    before_newline = returns[is_at_end]
    redrawn, overwritten = _redraws(returns[~is_at_end], starts, ends)
    codes = _codes(data, controls[kinds == _ESCAPE])
    kept = _without(data, [overwritten, (before_newline, before_newline + 1), codes])
    shown = block if kept is data else kept.tobytes()
    rare = _places_of_rare(shown)
    if not rare and not len(redrawn):
        return shown
    new_ends = np.flatnonzero(kept == _NEWLINE)
    new_starts = np.concatenate(([0], new_ends[:-1] + 1))
    # A blank redraw leaves the one before it on screen.
    blank = _maybe_blank(kept, redrawn, new_starts, new_ends)
    pieces: list[bytes] = []
    copied = 0
    for line in sorted({*blank.tolist(), *np.searchsorted(new_ends, rare).tolist()}):
        text = strip_escapes(as_on_screen(block[starts[line] : ends[line]].decode()))
        pieces += [shown[copied : new_starts[line]], text.encode()]
        copied = new_ends[line]
    return b"".join([*pieces, shown[copied:]]) if pieces else shown


def _as_valid_utf8(block: bytes) -> bytes:
    """Arrow checks it four times as quickly as Python decodes it."""
    try:
        _array(_arrow.large_string(), 1, np.array([0, len(block)]), block).validate(full=True)
    except ValueError:
        return block.decode(errors="replace").encode()
    return block


def _array(kind: object, length: int, *buffers: object) -> Any:
    """Returns an Arrow array that shares these buffers' memory."""
    return _arrow.Array.from_buffers(kind, length, [None, *map(_arrow.py_buffer, buffers)])


def _redraws(returns: Places, starts: Places, ends: Places) -> tuple[Places, tuple[Places, Places]]:
    """Returns the lines that were drawn again, and the stretch of each that was overwritten."""
    if not len(returns):
        return returns, (returns, returns)
    last = returns.take(np.searchsorted(returns, ends) - 1)
    lines = np.flatnonzero((starts <= last) & (last < ends))
    return lines, (starts.take(lines), last.take(lines) + 1)


def _codes(data: Bytes, escapes: Places) -> tuple[Places, Places]:
    """Returns where the codes for colours and for the cursor start and end."""
    starts = escapes[data.take(escapes + 1) == ord("[")]
    last = starts + 2
    for _ in range(_LONGEST_PARAMETERS):
        goes_on = _IS_PARAMETER.take(data.take(last))
        if not goes_on.any():
            break
        last += goes_on
    is_complete = _IS_LETTER.take(data.take(last))
    return starts[is_complete], last[is_complete] + 1


def _without(data: Bytes, stretches: list[tuple[Places, Places]]) -> Bytes:
    """Cuts out the stretches, of which some may lie inside others."""
    starts, ends = (np.concatenate(places) for places in zip(*stretches, strict=True))
    if not len(starts):
        return data
    order = np.argsort(starts, kind="stable")
    edges = np.maximum.accumulate(np.column_stack((starts[order], ends[order])).ravel())
    # Every second piece stays. Arrow joins them seven times as quickly as a mask does in NumPy.
    offsets = np.concatenate(([0], edges, [len(data)]))
    pieces = _array(_arrow.large_binary(), len(offsets) - 1, offsets, data)
    wanted = np.arange(0, len(offsets) - 1, 2)
    kept = pieces.take(_array(_arrow.int64(), len(wanted), wanted))
    return np.frombuffer(kept.buffers()[2], np.uint8, count=kept.total_values_length)


def _maybe_blank(data: Bytes, lines: Places, starts: Places, ends: Places) -> Places:
    """Returns the lines of which a few bytes, spread over each, show nothing."""
    for eighth in (4, 1, 7, 0, 2, 3, 5, 6):
        if not len(lines):
            break
        start, end = starts.take(lines), ends.take(lines)
        lines = lines[~_IS_VISIBLE.take(data.take(start + (end - start) * eighth // 8))]
    return lines


def _places_of_rare(block: bytes) -> list[int]:
    places: list[int] = []

    def found(_id: int, _start: int, end: int, *_: object) -> None:
        places.append(end - 1)

    database = _rare()
    database.scan(block, match_event_handler=found, scratch=_scanner.Scratch(database))
    return places


@cache
def _rare() -> Any:
    database = _scanner.Database()
    database.compile(expressions=list(_RARE))
    return database
