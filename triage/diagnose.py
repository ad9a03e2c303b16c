"""Turns logs into findings: the root cause first, with repeats and follow-up errors folded in."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from .core.findings import Finding
from .core.known_options import KnownOptions
from .core.numbers import count
from .engines.base import Engine, Error, Tier
from .engines.diverged import DivergedEngine
from .engines.hub_lists import HubListEngine
from .engines.inference import InferenceEngine
from .engines.signatures.catalogue import Catalogue, built_in
from .engines.signatures.engine import SignatureEngine
from .parsing.log import Log
from .ranking import find_errors, root_cause, standing_errors

_MOST_FOLLOW_UPS = 20
_MOST_OTHER_CAUSES = 4


def standard_engines(known: KnownOptions, catalogue: Catalogue) -> list[Engine]:
    """Returns new engines for one diagnosis, the most trusted first."""
    inference = InferenceEngine(is_paste=not known.own_run)
    engines: list[Engine] = [SignatureEngine(catalogue, known), inference, HubListEngine()]
    # A run's health warnings say this already, from all of its metrics.
    return engines if known.own_run else [*engines, DivergedEngine()]


def diagnose(
    logs: Sequence[Log], known: KnownOptions, catalogue: Catalogue | None = None
) -> tuple[Finding, ...]:
    """Returns the findings of one job's logs, which come in the order in which they ended."""
    return diagnose_with(logs, standard_engines(known, catalogue or built_in()))


def diagnose_with(logs: Sequence[Log], engines: Sequence[Engine]) -> tuple[Finding, ...]:
    """Diagnoses with these engines, of which one must be able to explain any error."""
    found = {log: find_errors(log, engines) for log in logs}
    errors = [error for log in logs for error in found[log] if error.tier != Tier.HARMLESS]
    standing = standing_errors(errors)
    findings = _folded(standing, engines) if standing else []
    findings += [item for log in logs for engine in engines for item in engine.other_findings(log)]
    if not findings and errors:
        findings.append(_outlived(errors))
    elif not findings and (caught := _first_caught([e for log in logs for e in found[log]])):
        findings.append(replace(_explained(caught, engines), severity="warning"))
    elif not findings:
        leads = (engine.last_resort(log, found[log]) for log in logs for engine in engines)
        findings += islice(filter(None, leads), 1)
    return (*findings, *(problem for engine in engines for problem in engine.problems()))


def _folded(errors: list[Error], engines: Sequence[Engine]) -> list[Finding]:
    root = root_cause(errors)
    others: dict[object, Error] = {}
    for error in errors:
        others.setdefault(error.identity, error)
    del others[root.identity]
    finding = _explained(root, engines)
    causes = [error for error in others.values() if _is_another_cause(error, root)]
    causes = causes[:_MOST_OTHER_CAUSES]
    follow_ups = [error.hit.evidence for error in others.values() if error not in causes]
    repeats = [root, *(error for error in errors if error.identity == root.identity)]
    finding = replace(
        finding,
        severity="error" if any(error.is_fatal for error in errors) else "warning",
        explanation=finding.explanation + _about_repeats(repeats),
        follow_ups=tuple(follow_ups[:_MOST_FOLLOW_UPS]),
    )
    return [finding, *(_explained(cause, engines) for cause in causes)]


def _explained(error: Error, engines: Sequence[Engine]) -> Finding:
    return next(filter(None, (engine.explain(error) for engine in engines)))


def _is_another_cause(error: Error, root: Error) -> bool:
    """Returns whether it is a known cause of another sort, outside the root's chain
    of exceptions.
    """
    if error.tier != Tier.CAUSE or not error.is_fatal or not error.known:
        return False
    raised, roots = error.hit.raised, root.hit.raised
    if raised and roots and raised.origin is roots.origin:
        return False
    follows = {"interrupted", "communication", root.known and root.known.kind}
    return error.known.kind not in follows


def _first_caught(errors: list[Error]) -> Error | None:
    """An exception that was only logged is still the best lead where no step follows it."""
    for error in errors:
        raised, is_noise = error.hit.raised, error.known and error.known.rank == "noise"
        if raised and not raised.ignored and not is_noise and not error.log.outlived(error.hit):
            return error
    return None


def _about_repeats(repeats: list[Error]) -> str:
    places = (error.hit.first.worker or error.hit.first.file for error in repeats)
    workers = list(dict.fromkeys(filter(None, places)))
    if len(workers) < 2:
        return ""
    return f"\n\nThe same error came from {len(workers)} processes, first from {workers[0]}."


def _outlived(errors: list[Error]) -> Finding:
    distinct = len({error.identity for error in errors})
    title = f"Training went on after {count(distinct, 'error')}"
    explanation = (
        "A later step or a clean finish follows it, or followed it when it came before. So it did "
        "not end the run."
    )
    return Finding(
        "outlived",
        "unknown",
        "info",
        title,
        explanation,
        errors[-1].hit.evidence,
        source="inference",
    )
