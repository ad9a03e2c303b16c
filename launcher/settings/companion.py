"""Defines a companion: a process, such as a rollout server, that runs beside the trainer."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from ...triage.core.errors import UserError

MOST_COMPANIONS = 16
DEFAULT_READY_SECONDS = 600.0
LONGEST_READY_SECONDS = 86_400
LOG_LINE = "log:"  # starts a readiness check that looks for a text in the companion's log

_NAME = re.compile(r"[A-Za-z0-9][\w-]{0,39}", re.ASCII)
_VARIABLE = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_REFERENCE = r"<(?:port|option):[^<>\s]+>"
_URL = re.compile(r"https?://[!-~]+")


@dataclass(frozen=True)
class Companion:
    name: str
    command: tuple[str, ...]
    env: Mapping[str, str] = field(default_factory=dict[str, str])  # on top of the run's
    gpus: tuple[int, ...] | None = None  # None gives it the trainer's
    ready: str = ""  # a port, a URL or `log:TEXT`; without one, it is ready once it has started
    ready_seconds: float = DEFAULT_READY_SECONDS
    is_optional: bool = False  # the run goes on without it
    interpreter: str | None = None  # where that is not the run's
    folder: str | None = None  # likewise, and relative to the run's

    @property
    def texts(self) -> tuple[str, ...]:
        """Returns the texts that may hold a placeholder."""
        return (*self.command, *self.env.values(), self.ready)

    @staticmethod
    def from_record(stored: Mapping[str, Any]) -> Companion:
        """Raises KeyError, TypeError or ValueError for a damaged record."""
        gpus = stored["gpus"]
        companion = Companion(
            stored["name"],
            tuple(stored["command"]),
            dict(stored["env"]),
            None if gpus is None else tuple(map(int, gpus)),
            stored["ready"],
            float(stored["ready_seconds"]),
            bool(stored["is_optional"]),
            stored["interpreter"],
            stored["folder"],
        )
        texts = (*companion.texts, companion.interpreter or "", companion.folder or "")
        # The name becomes part of a file's name.
        if {type(text) for text in texts} != {str} or not _NAME.fullmatch(companion.name):
            raise ValueError(stored)
        if not all(map(_VARIABLE.fullmatch, companion.env)):
            raise ValueError(stored)
        return companion


def require_valid(companions: Sequence[Companion]) -> None:
    """Raises a UserError that says what is wrong with these companions."""
    if len(companions) > MOST_COMPANIONS:
        raise UserError(f"A run can have at most {MOST_COMPANIONS} companions.")
    names = [companion.name for companion in companions]
    for companion in companions:
        name = companion.name
        if not _NAME.fullmatch(name):
            raise UserError(
                f"A companion's name has 1 to 40 letters, digits, - and _; not {name!r}."
            )
        if names.count(name) > 1:
            raise UserError(f"Two companions are called {name}.")
        if not companion.command or not companion.command[0]:
            raise UserError(f"The companion {name} has no command.")
        if any("\0" in text for text in companion.texts):
            raise UserError(f"The companion {name} has a NUL character in its settings.")
        if not all(map(_VARIABLE.fullmatch, companion.env)):
            raise UserError(f"The companion {name} has a variable with an invalid name.")
        if not is_readiness_check(companion.ready):
            raise UserError(
                f"The readiness check of {name} must be a port, an http URL or {LOG_LINE}TEXT; "
                f"not {companion.ready!r}."
            )
        if not 0 < companion.ready_seconds <= LONGEST_READY_SECONDS:
            raise UserError(
                f"The time limit of {name} must be above 0 and at most "
                f"{LONGEST_READY_SECONDS:,} seconds."
            )


def is_readiness_check(text: str) -> bool:
    if text.startswith(LOG_LINE):
        return bool(text.removeprefix(LOG_LINE).strip())
    if re.fullmatch(r"[0-9]{1,5}", text):
        return 0 < int(text) < 1 << 16
    return not text or bool(_is_url(text) or re.fullmatch(_REFERENCE, text))


def _is_url(text: str) -> bool:
    try:
        parts = urlsplit(re.sub(_REFERENCE, "1", text))
        return bool(_URL.fullmatch(text) and parts.hostname and parts.port != 0)
    except ValueError:  # its port is invalid
        return False


def parse_seconds(text: str) -> float:
    """Returns a time limit, for which an empty text is the default."""
    try:
        return float(text.strip() or DEFAULT_READY_SECONDS)
    except ValueError:
        raise UserError(f"A companion's time limit is a number of seconds; not {text!r}.") from None
