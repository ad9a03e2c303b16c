"""Defines what an engine of diagnosis does, and the errors that engines find."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, Protocol

from ..core.findings import Finding, Kind
from ..parsing.log import Hit, Log

# docs/signatures.md says what each means.
Rank = Literal["cause", "warning", "knock-on", "wrapper", "noise"]


class Recognition(Protocol):
    """Says what an engine knows of a message. A signature is one."""

    @property
    def kind(self) -> Kind: ...
    @property
    def rank(self) -> Rank: ...
    @property
    def broad(self) -> bool: ...
    @property
    def at_any_level(self) -> bool: ...


class Tier(IntEnum):
    CAUSE = 0
    EXCEPTION = 1  # or a fatal line; unrecognised, or known to a broad signature only
    MENTION = 2  # a broad signature's words outside any exception, or an exception in prose
    WARNING = 3
    FOLLOW_UP = 4
    WRAPPER = 5
    HARMLESS = 6


_TIERS = {"warning": Tier.WARNING, "knock-on": Tier.FOLLOW_UP, "wrapper": Tier.WRAPPER}


@dataclass(frozen=True, eq=False)
class Error:
    hit: Hit
    known: Recognition | None
    log: Log
    ends_process: bool = False  # it is not an exception, but nothing runs after such a line

    @property
    def tier(self) -> Tier:
        known, raised = self.known, self.hit.raised
        if (raised and raised.ignored) or (known and known.rank == "noise"):
            return Tier.HARMLESS
        if known and known.rank != "cause":
            return _TIERS[known.rank]
        if known and not known.broad:
            return Tier.CAUSE
        if self.hit.is_warning:
            return Tier.HARMLESS
        if raised and (raised.quotes_another or raised.type.endswith("ExceptionGroup")):
            return Tier.WRAPPER  # what it wraps follows it
        is_thrown = raised is not None and not raised.is_quoted
        return Tier.EXCEPTION if is_thrown or self.ends_process else Tier.MENTION

    @property
    def is_fatal(self) -> bool:
        """Returns whether the log shows it as more than a warning."""
        if self.known and self.known.at_any_level and not self.hit.raised:
            return True
        if self.hit.raised and self.hit.raised.is_quoted and self.known is None:
            return bool(self.log.frames)
        return self.tier != Tier.WARNING and not self.hit.is_warning

    @property
    def is_vague(self) -> bool:
        return self.known is None or self.known.broad

    @property
    def identity(self) -> object:
        """Returns a value that is equal on every rank, and wherever a wrapper repeats the error."""
        if not self.is_vague:
            return self.known
        return re.sub(r"\d+", "0", self.hit.evidence.text[:120])

    @property
    def place(self) -> object:
        """Returns its exception or its line, for which only one error may speak."""
        return self.hit.raised or self.hit.first


class Engine:
    """Contributes to one diagnosis. Engines are asked in order, and the first answer counts."""

    def errors(self, log: Log) -> Iterable[Error]:
        """Returns the errors that it finds, harmless ones too."""
        return ()

    def explain(self, error: Error) -> Finding | None:
        """Returns the finding for an error that the ranking chose, whichever engine found it."""
        return None

    def other_findings(self, log: Log) -> Iterable[Finding]:
        """Returns findings that are not ranked, and stand beside the cause."""
        return ()

    def last_resort(self, log: Log, harmless: Sequence[Error]) -> Finding | None:
        """Returns its best lead, for a log in which no engine found anything."""
        return None

    def problems(self) -> Iterable[Finding]:
        """Returns what went wrong with the engine itself."""
        return ()
