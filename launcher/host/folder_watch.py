"""Waits for a folder's files to change."""

import threading
from pathlib import Path
from typing import Self

from watchdog.events import (
    FileCreatedEvent,
    FileModifiedEvent,
    FileMovedEvent,
    FileSystemEvent,
    FileSystemEventHandler,
)
from watchdog.observers import Observer

from .app_log import logged

POLL_SECONDS = 0.5


class FolderWatch(FileSystemEventHandler):
    """Wakes at once on an event. Network disks send none and watches run out, so it polls too."""

    def __init__(self, folder: Path) -> None:
        self._changed = threading.Event()
        self._observer = Observer()
        with logged(f"watch {folder}, so it is polled", OSError):
            writes = [FileModifiedEvent, FileCreatedEvent, FileMovedEvent]
            self._observer.schedule(self, str(folder), event_filter=list(writes))
            self._observer.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._observer.is_alive():
            self._observer.stop()
            self._observer.join()

    def on_any_event(self, event: FileSystemEvent) -> None:
        self.wake()

    def wake(self) -> None:
        self._changed.set()

    def wait(self, poll_seconds: float = POLL_SECONDS) -> bool:
        """Returns true if an event ended the wait. Either way, look at the files again."""
        woken = self._changed.wait(poll_seconds)
        self._changed.clear()
        return woken
