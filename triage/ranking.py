"""Finds a log's errors, and orders them so that the likeliest cause comes first."""

import re
from collections.abc import Sequence
from itertools import chain

from .engines.base import Engine, Error, Tier
from .parsing.endings import starts_again
from .parsing.log import Log
from .parsing.patterns import squash
from .parsing.tracebacks import Raised

# Code often catches these on purpose, so what it raises next says more.
_CONTROL_FLOW = ("KeyError", "AttributeError", "StopIteration", "Empty")
# HTTP clients turn these into an error that names the address.
_TRANSLATED = ("ConnectionRefusedError", "gaierror", "NewConnectionError", "NameResolutionError")
_MOST_HEADLINES = 4
_SAME_START = 40  # characters
_FIRST_TO_FAIL = re.compile(r"first observed failure\):[\s\S]{0,300}?rank\s*: (\d+)")


def find_errors(log: Log, engines: Sequence[Engine]) -> list[Error]:
    """Returns the errors in the log's order, harmless ones too, and one for each message."""
    by_place: dict[object, Error] = {}
    for engine in engines:
        for error in engine.errors(log):
            by_place.setdefault(error.place, error)
    handled = {raised.previous for raised in log.exceptions if _follows_control_flow(raised)}
    errors = (
        error
        for place, error in by_place.items()
        if not (place in handled and error.tier == Tier.EXCEPTION)
    )
    return _without_headlines(sorted(errors, key=lambda error: error.hit.first.number))


def root_cause(errors: list[Error]) -> Error:
    """Returns the earliest real error, unless it may have been caught and a known cause follows."""
    real = [error for error in errors if error.tier <= Tier.EXCEPTION]
    if not real:
        return _best_twin(min(errors, key=lambda error: (error.tier, error.is_vague)), errors)
    real = _on_first_rank_to_fail(real)
    known = [error for error in real if error.tier == Tier.CAUSE]
    root = real[0]
    if root.tier == Tier.EXCEPTION:
        raised = root.hit.raised
        chained = (e for e in known if raised and _origin(e) is raised.origin)
        later = (e for e in known if e.is_fatal and not _may_follow_any_failure(e))
        is_uncaught = not raised or raised.reached_top_level
        root = next(chained, None) or (root if is_uncaught else next(later, root))
    elif not root.is_fatal and not _is_interruption(root):
        root = next((e for e in known if e.is_fatal and not _is_interruption(e)), root)
    return _best_twin(root, errors)


def standing_errors(errors: list[Error]) -> list[Error]:
    """Returns the errors that training did not get past, now or at an earlier step."""
    outlived = {error for error in errors if error.log.outlived(error.hit)}
    survived = {mark for error in outlived for mark in _marks(error)}
    last = _of_the_last_run([error for error in errors if error not in outlived])
    new = [error for error in last if survived.isdisjoint(_marks(error)) or _is_uncaught(error)]
    if new and all(error.tier > Tier.WARNING for error in new):
        # A process died with no reason of its own, so a warning that kept coming is the best lead.
        return [error for error in last if error in new or not error.hit.raised]
    return new


def _of_the_last_run(errors: list[Error]) -> list[Error]:
    """Drops the errors of a program that ended, if the same log shows it starting again."""
    end = next((error for error in reversed(errors) if error.is_fatal), None)
    if not end or not end.hit.raised or not end.hit.raised.ended_program:
        return errors
    number = end.hit.first.number
    if not starts_again(end.log.lines, number):
        return errors
    return [e for e in errors if e.log is not end.log or e.hit.first.number > number]


def _marks(error: Error) -> list[object]:
    """Returns values of which one is equal when the same code meets the same error again."""
    raised = error.hit.raised
    marks: list[object] = [(error.identity, raised is None)]
    if raised and raised.frames:
        marks = [
            (raised.type, error.known, *((item.path, item.line) for item in raised.all_frames))
        ]
    if raised and error.is_vague and "pid=" in (error.hit.first.worker or ""):
        # Ray leaves out the lines that another worker has just printed, frames included.
        marks.append(re.sub(r"\d+", "0", raised.text)[:_SAME_START])
    return marks


def _is_uncaught(error: Error) -> bool:
    """One file can hold several attempts, each of which ended in the same way."""
    raised = error.hit.raised
    is_ending = error.ends_process or error.tier == Tier.WRAPPER or _is_interruption(error)
    return raised.reached_top_level if raised else is_ending


def _is_traced(error: Error) -> bool:
    return bool(error.hit.raised and error.hit.raised.frames)


def _origin(error: Error) -> Raised | None:
    return error.hit.raised and error.hit.raised.origin


def _without_headlines(errors: list[Error]) -> list[Error]:
    """A report's title and prose repeat the error above the traceback, which says more."""
    traced = [error for error in errors if _is_traced(error)]
    if not traced:
        return errors
    above = errors[: errors.index(traced[0])][:_MOST_HEADLINES]
    headlines = [e for e in above if not e.hit.first.worker and _is_repeated_by(e, traced)]
    return [error for error in errors if error not in headlines]


def _is_repeated_by(headline: Error, traced: list[Error]) -> bool:
    start = squash(headline.hit.first.text)
    for error in traced:
        if _origin(error) is _origin(headline):  # a chain's links are errors of their own
            continue
        message = squash(error.hit.first.text)
        is_short_end = len(message) < _SAME_START and error.hit.first == error.log.last_line
        if is_short_end and not start.endswith(message):
            continue  # the paste may end in the middle of the message
        # A title is often truncated, or goes on in the reporter's words.
        if message[:_SAME_START] in start or start[:_SAME_START] in message:
            return True
    return False


def _best_twin(root: Error, errors: list[Error]) -> Error:
    """The same message with its traceback says more than a mention of it in prose or a summary."""
    if _is_traced(root):
        return root
    twins = [e for e in (root, *errors) if e.identity == root.identity and e.hit.raised]
    traced = (e for e in twins if _is_traced(e) and _is_repeated_by(root, [e]))
    return next(chain(traced, twins), root)


def _follows_control_flow(raised: Raised) -> bool:
    is_wrapper = raised.link == "ray" or "Error in call to target" in raised.text  # Hydra's
    caught = None if is_wrapper else raised.previous
    return caught is not None and caught.type.endswith(_CONTROL_FLOW + _TRANSLATED)


def _is_interruption(error: Error) -> bool:
    """People and launchers end a job because something else has failed."""
    return error.known is not None and error.known.kind == "interrupted"


def _may_follow_any_failure(error: Error) -> bool:
    """The other ranks wait in vain for one that has raised."""
    return _is_interruption(error) or (
        error.known is not None and error.known.kind == "communication"
    )


def _on_first_rank_to_fail(errors: list[Error]) -> list[Error]:
    """Ranks' lines arrive out of order, but torchrun's summary names the first to fail."""
    named = _FIRST_TO_FAIL.search(errors[0].log.text)
    if not named or not (errors[0].hit.first.worker or "").startswith("rank "):
        return errors
    own = [error for error in errors if error.hit.first.worker == f"rank {named[1]}"]
    return own if any(error.tier <= errors[0].tier for error in own) else errors
