"""Decides whether an exception is recorded, and bounds the time that this takes."""

from __future__ import annotations

import os
import sys
import time
from _thread import RLock
from types import TracebackType
from typing import Any

from .arrays import ArrayReader, without_torch_hooks
from .exceptions import chain_of, is_gpu_error, message_check, traceback_of, worth_recording
from .frames import chosen, levels_of, place_of, variables_of
from .objects import class_name, class_of, stored
from .store import Store

_SECONDS_PER_RECORD = 1.0
_MOST_SAVED_SECONDS = 1.0
_SHARE_OF_TIME = 0.01  # for exceptions that come again and again
_MOST_NEW_TRACEBACKS = 256

_recorders: dict[int, _Recorder] = {}  # by process, since a forked one starts anew


def record(error: Any, folder: str, is_final: bool) -> None:
    """`is_final` says that the exception ends the process."""
    if os.getpid() not in _recorders:
        _recorders.setdefault(os.getpid(), _Recorder(folder))
    _recorders[os.getpid()].record(error, is_final)


class _Allowance:
    """Saves up a share of the process's time."""

    def __init__(self) -> None:
        self._seconds = _MOST_SAVED_SECONDS
        self._updated = time.monotonic()

    def is_left(self) -> bool:
        earned = (time.monotonic() - self._updated) * _SHARE_OF_TIME
        self._seconds = min(self._seconds + earned, _MOST_SAVED_SECONDS)
        self._updated = time.monotonic()
        return self._seconds > 0

    def spend(self, seconds: float) -> None:
        self._seconds -= seconds


class _Recorder:
    def __init__(self, folder: str) -> None:
        self._store, self._arrays, self._allowance = Store(folder), ArrayReader(), _Allowance()
        self._lock = RLock()
        self._is_busy = False  # a signal handler or a finalizer may format an exception meanwhile
        self._tracebacks: set[int] = set()
        self._final: Any = None
        self._last_written = ""
        self._outdated: set[object] = set()  # whose latest record says that it has no values

    def record(self, error: Any, is_final: bool) -> None:
        chain = chain_of(error)
        if self._arrays.may_use_gpu and any(map(is_gpu_error, chain)):
            self._arrays.may_use_gpu = False
        if error is self._final or not self._lock.acquire(timeout=_SECONDS_PER_RECORD):
            return
        was_busy, self._is_busy = self._is_busy, True
        try:
            if not was_busy and (errors := worth_recording(chain)):
                self._record(errors, is_final)
        finally:
            self._is_busy = was_busy
            self._lock.release()
        if is_final:
            self._final = error

    def _record(self, errors: list[Any], is_final: bool) -> None:
        """Keeps the first and the latest record of exceptions that look the same in a log."""
        started = time.monotonic()
        levels = [levels_of(traceback_of(error)) for error in errors]
        traceback = hash(tuple(place_of(level) for own in levels for level in own))
        looks = traceback, *((_name_of(error), message_check(error)) for error in errors)
        is_new = traceback not in self._tracebacks and len(self._tracebacks) < _MOST_NEW_TRACEBACKS
        if is_new:
            self._tracebacks.add(traceback)
        is_repeat = self._store.has((looks, False)) or self._store.has((looks, True))
        if self._allowance.is_left() or is_new or is_final:
            deadline = started + _SECONDS_PER_RECORD
            self._outdated.discard(looks)
        elif is_repeat and looks not in self._outdated:
            deadline = 0.0  # without values, so that earlier ones are not taken for its own
            self._outdated = {*filter(self._has_latest, self._outdated), looks}
        else:
            return
        try:
            self._arrays.begin()
            with without_torch_hooks():
                crashes = [
                    self._crash(item, levels[at], deadline) for at, item in enumerate(errors)
                ]
            # One exception is often formatted more than once.
            if (content := repr(crashes)) != self._last_written:
                self._store.write((looks, is_repeat), {"process": _process(), "crashes": crashes})
                self._last_written = content
        finally:
            self._allowance.spend(time.monotonic() - started)

    def _has_latest(self, looks: object) -> bool:
        return self._store.has((looks, True))

    def _crash(self, error: Any, levels: list[TracebackType], deadline: float) -> dict[str, Any]:
        frames: list[dict[str, Any]] = [
            {"path": path, "line": line, "function": function}
            for path, line, function in map(place_of, levels)
        ]
        for at in chosen(levels):
            if time.monotonic() < deadline:
                frames[at]["variables"] = variables_of(levels[at], self._arrays, deadline)
        check = message_check(error)
        return {"exception": _name_of(error), "message_check": check, "frames": frames}


def _name_of(error: Any) -> str:
    return class_name(class_of(error))


def _process() -> dict[str, Any]:
    """Returns what a log may say about the process that an exception came from."""
    rank = os.environ.get("RANK", "")
    loader = stored(sys.modules.get("torch.utils.data._utils.worker"), "_worker_info")
    worker = stored(loader, "id")
    return {
        "time": time.time(),
        "pid": os.getpid(),
        "rank": int(rank) if rank.isdecimal() else None,
        "loader_worker": worker if class_of(worker) is int else None,
    }
