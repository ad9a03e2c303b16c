"""From logs to findings: the root cause first, with its repeats and knock-on errors folded in."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from .findings import Finding
from .log import Hit, Log
from .numbers import count
from .pickle_lists import diagnose_pickle_lists
from .ranking import Error, Tier, find_errors, root_cause
from .setup import Setup
from .signatures import Catalogue, Signature, built_in
from .templates import BrokenTemplate
from .unrecognised import describe_complaint, describe_exception
from .wording import Wording

_MOST_KNOCK_ON = 20
_MOST_OTHER_CAUSES = 4


def diagnose(
    logs: Sequence[Log], setup: Setup, catalogue: Catalogue | None = None
) -> tuple[Finding, ...]:
    """Several logs are those of one job's processes, in the order in which they ended."""
    return _Diagnosis(setup, catalogue or built_in()).findings(logs)


class _Diagnosis:
    def __init__(self, setup: Setup, catalogue: Catalogue) -> None:
        self._setup, self._signatures = setup, catalogue.signatures
        self._problems = dict.fromkeys(catalogue.problems)

    def findings(self, logs: Sequence[Log]) -> tuple[Finding, ...]:
        found = {log: self._errors(log) for log in logs}
        errors = [item for log in logs for item in found[log] if item.tier != Tier.HARMLESS]
        standing = [error for error in errors if not error.log.outlived(error.hit)]
        findings = self._folded(standing) if standing else []
        findings += [finding for log in logs for finding in diagnose_pickle_lists(log)]
        if not findings and errors:
            findings.append(_outlived(errors))
        elif not findings and (caught := _first_caught([e for log in logs for e in found[log]])):
            findings.append(replace(self._finding(caught), severity="warning"))
        elif not findings:
            harmless = {log: {error.hit.first.number for error in found[log]} for log in logs}
            complaints = (describe_complaint(log, harmless[log]) for log in logs)
            findings += islice(filter(None, complaints), 1)
        findings += [
            Finding("broken-signature", "config", "info", "A signature was skipped", problem)
            for problem in self._problems
        ]
        return tuple(findings)

    def _errors(self, log: Log) -> list[Error]:
        def applies(signature: Signature, hit: Hit) -> bool:
            try:
                return Wording(signature, hit, log, self._setup).applies()
            except BrokenTemplate as error:
                self._problems[f"{signature.id}: {error}"] = None
                return False

        return find_errors(log, self._signatures, applies)

    def _folded(self, errors: list[Error]) -> list[Finding]:
        root = root_cause(errors)
        others: dict[object, Error] = {}
        for error in errors:
            others.setdefault(error.identity, error)
        del others[root.identity]
        finding = self._finding(root)
        causes = [error for error in others.values() if _is_another_cause(error, root)]
        causes = causes[:_MOST_OTHER_CAUSES]
        knock_on = [error.hit.evidence for error in others.values() if error not in causes]
        repeats = [root, *(error for error in errors if error.identity == root.identity)]
        finding = replace(
            finding,
            severity="error" if any(error.is_fatal for error in errors) else "warning",
            explanation=finding.explanation + _about_repeats(repeats),
            knock_on=tuple(knock_on[:_MOST_KNOCK_ON]),
        )
        return [finding, *map(self._finding, causes)]

    def _finding(self, error: Error) -> Finding:
        if signature := error.signature:
            try:
                return Wording(signature, error.hit, error.log, self._setup).finding()
            except BrokenTemplate as problem:
                self._problems[f"{signature.id}: {problem}"] = None
        return describe_exception(error.hit)


def _is_another_cause(error: Error, root: Error) -> bool:
    """A known cause of another sort, outside the root's own chain of exceptions."""
    if error.tier != Tier.CAUSE or not error.is_fatal or not error.signature:
        return False
    raised, roots = error.hit.raised, root.hit.raised
    if raised and roots and raised.origin is roots.origin:
        return False
    follows = {"interrupted", "communication", root.signature and root.signature.kind}
    return error.signature.kind not in follows


def _first_caught(errors: list[Error]) -> Error | None:
    """An exception that was only logged is still the best lead where no step follows it."""
    for error in errors:
        raised, is_noise = error.hit.raised, error.signature and error.signature.role == "noise"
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
    explanation = "A later step or a clean finish follows, so this did not end the run."
    return Finding("outlived", "unknown", "info", title, explanation, errors[-1].hit.evidence)
