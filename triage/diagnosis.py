"""Decides which of a log's errors is the cause, and folds the rest under it."""

from dataclasses import dataclass, replace
from enum import IntEnum

from .findings import Finding
from .log import Hit, Log
from .numbers import size
from .pickle_lists import diagnose_pickle_lists
from .setup import Setup
from .signatures import Signature, catalogue
from .tracebacks import Raised
from .unrecognised import describe_exception
from .wording import Wording

_MOST_KNOCK_ON = 20
# Code often catches these on purpose, so what it raises next says more.
_CONTROL_FLOW = ("KeyError", "AttributeError", "StopIteration", "Empty")


class _Rank(IntEnum):
    CAUSE = 0
    UNRECOGNISED = 1
    KNOCK_ON = 2
    WRAPPER = 3
    NOISE = 4


_RANKS = {
    "cause": _Rank.CAUSE,
    "knock-on": _Rank.KNOCK_ON,
    "wrapper": _Rank.WRAPPER,
    "noise": _Rank.NOISE,
}


@dataclass(frozen=True)
class _Error:
    hit: Hit
    signature: Signature | None

    @property
    def rank(self) -> _Rank:
        return _RANKS[self.signature.role] if self.signature else _Rank.UNRECOGNISED

    @property
    def identity(self) -> object:
        """Equal for the same error on every rank, and wherever a wrapper repeats it."""
        return self.signature or self.hit.first.text.strip()


def diagnose(log: Log, setup: Setup) -> tuple[Finding, ...]:
    errors = _errors(log, setup)
    findings: list[Finding] = []
    if errors:
        root, *rest = errors
        other_causes = [error for error in rest if error.rank == _Rank.CAUSE]
        knock_on = [error.hit.evidence for error in rest if error.rank != _Rank.CAUSE]
        knock_on.sort(key=lambda evidence: evidence.line)
        findings = [_finding(error, log, setup) for error in (root, *other_causes)]
        findings[0] = replace(findings[0], knock_on=tuple(knock_on[:_MOST_KNOCK_ON]))
    findings += diagnose_pickle_lists(log)
    if log.skipped_bytes:
        explanation = f"Its start and its end were read, and {size(log.skipped_bytes)} skipped."
        findings.append(Finding("long-log", "unknown", "info", "The log is very long", explanation))
    return tuple(findings)


def _errors(log: Log, setup: Setup) -> list[_Error]:
    """The distinct errors that training did not outlive, likeliest cause first."""
    by_place: dict[object, _Error] = {}
    for signature in sorted(catalogue(), key=_precedence):
        for hit in log.find(signature.patterns):
            place = hit.raised or hit.first
            if place not in by_place and Wording(signature, hit, log, setup).applies():
                by_place[place] = _Error(hit, signature)
    handled = {raised.previous for raised in log.exceptions if _follows_control_flow(raised)}
    for raised in log.exceptions:
        if raised not in handled:
            by_place.setdefault(raised, _Error(Hit(tuple(raised.lines), {}, raised), None))
    distinct: dict[object, _Error] = {}
    for error in sorted(by_place.values(), key=lambda item: (item.rank, item.hit.first.number)):
        if error.rank != _Rank.NOISE and _could_be_fatal(error.hit, log):
            distinct.setdefault(error.identity, error)
    return list(distinct.values())


def _precedence(signature: Signature) -> tuple[bool, _Rank, bool]:
    """Of the signatures that fit one message, the first in this order speaks for it."""
    return signature.role != "noise", _RANKS[signature.role], signature.requires is None


def _follows_control_flow(raised: Raised) -> bool:
    return raised.previous is not None and raised.previous.type.endswith(_CONTROL_FLOW)


def _could_be_fatal(hit: Hit, log: Log) -> bool:
    shrugged_off = hit.raised is not None and (hit.raised.ignored or hit.first.level == "WARNING")
    return not shrugged_off and not log.outlived(hit)


def _finding(error: _Error, log: Log, setup: Setup) -> Finding:
    if error.signature:
        return Wording(error.signature, error.hit, log, setup).finding()
    assert error.hit.raised
    return describe_exception(error.hit.raised, error.hit.evidence)
