"""Finds a log's errors, and orders them so that the likeliest cause comes first."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from enum import IntEnum

from .log import Hit, Log
from .signatures import Signature
from .tracebacks import Raised

Applies = Callable[[Signature, Hit], bool]

_MOST_CONDITIONS = 100  # a signature's `requires` is tried on this many distinct messages
# Code often catches these on purpose, so what it raises next says more.
_CONTROL_FLOW = ("KeyError", "AttributeError", "StopIteration", "Empty")
_ROLE_ORDER = ("noise", "cause", "warning", "knock-on", "wrapper")
_FIRST_TO_FAIL = re.compile(r"first observed failure\):[\s\S]{0,300}?rank\s*: (\d+)")


class Tier(IntEnum):
    CAUSE = 0
    EXCEPTION = 1  # unrecognised, or known to a broad signature only
    MENTION = 2  # a broad signature's words, outside any exception
    WARNING = 3
    KNOCK_ON = 4
    WRAPPER = 5
    HARMLESS = 6


_TIERS = {"warning": Tier.WARNING, "knock-on": Tier.KNOCK_ON, "wrapper": Tier.WRAPPER}


@dataclass(frozen=True, eq=False)
class Error:
    hit: Hit
    signature: Signature | None
    log: Log

    @property
    def tier(self) -> Tier:
        signature, raised = self.signature, self.hit.raised
        if (raised and raised.ignored) or (signature and signature.role == "noise"):
            return Tier.HARMLESS
        if signature and signature.role != "cause":
            return _TIERS[signature.role]
        if signature and not signature.broad:
            return Tier.CAUSE
        if self.hit.is_warning:
            return Tier.HARMLESS
        if raised and raised.type.endswith("ExceptionGroup"):  # its members follow it
            return Tier.WRAPPER
        return Tier.EXCEPTION if raised else Tier.MENTION

    @property
    def is_fatal(self) -> bool:
        """Whether the log shows it as more than a warning."""
        return self.tier != Tier.WARNING and not self.hit.is_warning

    @property
    def is_vague(self) -> bool:
        return self.signature is None or self.signature.broad

    @property
    def identity(self) -> object:
        """Equal for the same error on every rank, and wherever a wrapper repeats it."""
        if not self.is_vague:
            return self.signature
        return re.sub(r"\d+", "0", self.hit.evidence.text[:120])


def find_errors(log: Log, signatures: tuple[Signature, ...], applies: Applies) -> list[Error]:
    """In the log's order, harmless ones too. One signature speaks for each message."""
    candidates = sorted(_hits(log, signatures), key=lambda item: _precedence(*item))
    by_place: dict[object, Error] = {}
    verdicts: dict[Signature, dict[object, bool]] = {}
    for signature, hit in candidates:
        place = hit.raised or hit.first
        if place in by_place:
            continue
        if signature.requires:
            known = verdicts.setdefault(signature, {})
            key = (hit.evidence.text, hit.raised and tuple(hit.raised.frames))
            if key not in known and len(known) < _MOST_CONDITIONS:
                known[key] = applies(signature, hit)
            if not known.get(key):
                continue
        by_place[place] = Error(hit, signature, log)
    for raised in log.exceptions:
        by_place.setdefault(raised, Error(Hit(tuple(raised.lines), {}, raised), None, log))
    handled = {raised.previous for raised in log.exceptions if _follows_control_flow(raised)}
    errors = (
        error
        for place, error in by_place.items()
        if not (place in handled and error.tier == Tier.EXCEPTION)
    )
    return sorted(errors, key=lambda error: error.hit.first.number)


def root_cause(errors: list[Error]) -> Error:
    """The earliest real error, unless it may have been caught and a known cause follows."""
    real = [error for error in errors if error.tier <= Tier.EXCEPTION]
    if not real:
        return _best_twin(min(errors, key=lambda error: (error.tier, error.is_vague)), errors)
    real = _on_first_rank_to_fail(real)
    known = [error for error in real if error.tier == Tier.CAUSE]
    root = real[0]
    if root.tier == Tier.EXCEPTION:
        raised = root.hit.raised
        assert raised
        chained = (e for e in known if e.hit.raised and e.hit.raised.origin is raised.origin)
        later = (e for e in known if e.is_fatal and not _is_interruption(e))
        root = next(chained, None) or (root if raised.reached_top_level else next(later, root))
    elif not root.is_fatal and not _is_interruption(root):
        root = next((e for e in known if e.is_fatal and not _is_interruption(e)), root)
    return _best_twin(root, errors)


def _best_twin(root: Error, errors: list[Error]) -> Error:
    """The same message with its traceback says more than a mention of it in prose or a summary."""
    twins = (e for e in errors if e.identity == root.identity and e.hit.raised)
    return root if root.hit.raised else next(twins, root)


def _hits(log: Log, signatures: tuple[Signature, ...]) -> Iterator[tuple[Signature, Hit]]:
    for signature in signatures:
        by_place: dict[object, list[Hit]] = {}
        for hit in log.find(signature.patterns):
            # Other output can trail an exception's message, and must not excuse it.
            if signature.role != "noise" or hit.lines[0] == hit.first:
                by_place.setdefault(hit.raised or hit.first, []).append(hit)
        for hits in by_place.values():  # each wording that matches adds its captures
            values = {name: value for hit in reversed(hits) for name, value in hit.values.items()}
            best = min(hits, key=lambda hit: (hit.lines[0].number, -hit.fixed_length))
            yield signature, replace(best, values=values)


def _precedence(signature: Signature, hit: Hit) -> tuple[object, ...]:
    role = _ROLE_ORDER.index(signature.role)
    standing = (not signature.is_users, signature.broad, role, signature.requires is None)
    return *standing, hit.lines[0].number, -hit.fixed_length


def _follows_control_flow(raised: Raised) -> bool:
    caught = raised.previous if raised.link != "ray" else None
    return caught is not None and caught.type.endswith(_CONTROL_FLOW)


def _is_interruption(error: Error) -> bool:
    """People and launchers end a job because something else has failed."""
    return error.signature is not None and error.signature.kind == "interrupted"


def _on_first_rank_to_fail(errors: list[Error]) -> list[Error]:
    """Ranks' lines arrive out of order, but torchrun's summary names the first to fail."""
    named = _FIRST_TO_FAIL.search(errors[0].log.text)
    if not named or not (errors[0].hit.first.worker or "").startswith("rank "):
        return errors
    own = [error for error in errors if error.hit.first.worker == f"rank {named[1]}"]
    return own if any(error.tier <= errors[0].tier for error in own) else errors
