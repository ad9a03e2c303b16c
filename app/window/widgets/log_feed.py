"""Follows one log file on a thread, and keeps its index current."""

import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from ....launcher.host.folder_watch import FolderWatch
from ....launcher.monitoring.logs.log_file import LogFile
from .background import UiDispatcher

_QUICKEST_SECONDS = 0.02
_POLL_SECONDS = 1.0


class LogFeed:
    """`on_change` is told whether the file has started anew."""

    def __init__(
        self, path: Path, dispatcher: UiDispatcher, on_change: Callable[[bool], object]
    ) -> None:
        self.log = LogFile(path)
        self.changed = threading.Event()  # for whoever else reads beside the log
        self._path, self._dispatcher, self._on_change = path, dispatcher, on_change
        self._is_closed = False
        threading.Thread(target=self._follow, daemon=True).start()

    def close(self) -> None:
        self._is_closed = True
        self.changed.set()

    def _follow(self) -> None:
        self._look()  # before the watch, which takes a moment to start
        with FolderWatch(self._path.parent) as watch:
            while not self._is_closed:
                self._look()
                had_backlog = False
                while not self._is_closed and self.log.index_some():
                    had_backlog = True
                    self._look()
                if had_backlog:  # the rows on show can have their numbers now
                    self._dispatcher.post(partial(self._deliver, is_new=False))
                time.sleep(_QUICKEST_SECONDS)  # a burst of writes becomes one update
                watch.wait(_POLL_SECONDS)
                self.changed.set()

    def _look(self) -> None:
        size, is_new = self.log.size, self.log.refresh()
        if is_new or size != self.log.size:
            self._dispatcher.post(partial(self._deliver, is_new=is_new))

    def _deliver(self, *, is_new: bool) -> None:
        if not self._is_closed:
            self._on_change(is_new)
