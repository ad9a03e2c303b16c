"""Keeps Trainmedic's own log in the data folder, so that an error it got past can be found.

`logging` is slow to load for a quick command, so it loads with the first message.
"""

from __future__ import annotations

from contextlib import closing, suppress
from functools import cache
from typing import TYPE_CHECKING

from ...triage.core.errors import UserError
from ...triage.core.secrets import Masker
from .storage import home

if TYPE_CHECKING:
    import logging

LOG_NAME = "trainmedic.log"
LARGEST_LOG = 1 << 20  # one older file of this size is kept too


@cache
def logger() -> logging.Logger:
    """Returns the logger that all of Trainmedic's processes write through."""
    import logging
    from logging.handlers import RotatingFileHandler

    class SharedFile(logging.Handler):
        """Opens the file for each message, since another process may have rotated it."""

        def emit(self, record: logging.LogRecord) -> None:
            masked = logging.makeLogRecord({"msg": Masker()(self.format(record))})
            with suppress(OSError, UserError):
                path = home() / LOG_NAME
                file = RotatingFileHandler(
                    path, maxBytes=LARGEST_LOG, backupCount=1, encoding="utf-8", errors="replace"
                )
                with closing(file):
                    file.emit(masked)

    logging.raiseExceptions = False  # a full disk must not add a traceback to the output
    handler = SharedFile()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(process)d %(message)s"))
    own = logging.getLogger("trainmedic")
    own.addHandler(handler)
    own.propagate = False
    return own


class logged:
    """Suppresses these errors as `contextlib.suppress` does, and logs what could not be done."""

    def __init__(self, action: str, *errors: type[Exception]) -> None:
        self._action, self._errors = action, errors

    def __enter__(self) -> None:
        return None

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> bool:
        if not isinstance(error, self._errors):
            return False
        logger().warning("Could not %s: %s: %s", self._action, type(error).__name__, error)
        return True
