"""Copies a report for an issue tracker, made in the background."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QPushButton

from .background import Background
from .controls import copy_from

_TITLE = "Copy report"


class ReportButton(QPushButton):
    def __init__(self) -> None:
        super().__init__(_TITLE)
        self.setToolTip("Markdown for an issue tracker, without tokens, user names and addresses")
        self._background = Background(self)
        self._write: Callable[[], str] = str
        copy = partial(copy_from, self, _TITLE)
        self.clicked.connect(lambda: self._background.run(self._write, copy))
        self.hide()

    def offer(self, write: Callable[[], str]) -> None:
        self._write = write
        self.show()
