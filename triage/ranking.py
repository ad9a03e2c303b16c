"""Finds a log's errors, and orders them so that the likeliest cause comes first."""

import re
from collections.abc import Sequence

from .engines.base import Engine, Error, Tier
from .parsing.log import Log
from .parsing.tracebacks import Raised

# Code often catches these on purpose, so what it raises next says more.
_CONTROL_FLOW = ("KeyError", "AttributeError", "StopIteration", "Empty")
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
    return sorted(errors, key=lambda error: error.hit.first.number)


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


def _follows_control_flow(raised: Raised) -> bool:
    is_wrapper = raised.link == "ray" or "Error in call to target" in raised.text  # Hydra's
    caught = None if is_wrapper else raised.previous
    return caught is not None and caught.type.endswith(_CONTROL_FLOW)


def _is_interruption(error: Error) -> bool:
    """People and launchers end a job because something else has failed."""
    return error.known is not None and error.known.kind == "interrupted"


def _on_first_rank_to_fail(errors: list[Error]) -> list[Error]:
    """Ranks' lines arrive out of order, but torchrun's summary names the first to fail."""
    named = _FIRST_TO_FAIL.search(errors[0].log.text)
    if not named or not (errors[0].hit.first.worker or "").startswith("rank "):
        return errors
    own = [error for error in errors if error.hit.first.worker == f"rank {named[1]}"]
    return own if any(error.tier <= errors[0].tier for error in own) else errors
