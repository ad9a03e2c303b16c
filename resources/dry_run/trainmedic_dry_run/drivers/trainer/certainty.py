"""Tells the steps whose errors are the user's from those that a shrunken model can break."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import contextmanager

from ... import events

_RUNNING = "Running the program up to its first step"

_is_doubtful = False
_steps: list[tuple[events.Area, str, bool]] = []


def doubt() -> None:
    """Notes that the program's own code now meets what differs from the real run."""
    global _is_doubtful
    _is_doubtful = True
    _show()


@contextmanager
def step(area: events.Area, text: str, *, is_certain: bool = True) -> Generator[None]:
    """Counts the block's errors towards the area. Within the model's, none is certain."""
    _steps.append((area, text, is_certain))
    _show()
    try:
        yield
    finally:
        _steps.pop()
    _show()  # not after an error, which is reported once it has ended the program


def is_within(area: events.Area) -> bool:
    return any(name == area for name, *_ in _steps)


def _show() -> None:
    if _steps:
        area, text, is_certain = _steps[-1]
        events.enter(area, text, is_certain=is_certain and not is_within("model"))
    else:
        events.enter("code", _RUNNING, is_certain=not _is_doubtful)
