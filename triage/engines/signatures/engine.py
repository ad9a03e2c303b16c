"""Finds the catalogue's messages in a log, and explains them."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from ...core.findings import Finding
from ...core.known_options import KnownOptions
from ...parsing.log import Hit, Log
from ...parsing.patterns import SlowPattern
from ...parsing.quoted import from_quoted_exception
from ..base import Engine, Error
from ..topics import choose_kind
from .catalogue import Catalogue, Signature
from .renderer import SignatureRenderer
from .templates import BrokenTemplate, SlowTemplate

_MOST_CONDITIONS = 100  # a signature's `requires` is tried on this many distinct messages
_LONG_TEXT = 200_000  # from here, one scan for all keys is quicker than a search for each


_ABOUT_ANY_EMPTY_VALUE = {"empty-reduction", "nothing-to-join", "python-reduces-nothing"}
_RANK_ORDER = ("noise", "cause", "warning", "knock-on", "wrapper")


class SignatureEngine(Engine):
    def __init__(self, catalogue: Catalogue, known: KnownOptions) -> None:
        self._signatures, self._known = catalogue.signatures, known
        self._cache = catalogue.cache
        self._problems = dict.fromkeys(catalogue.problems)
        self._too_slow: set[Signature] = set()

    def errors(self, log: Log) -> Iterable[Error]:
        """Returns one error for each message, by the signature that speaks best for it."""
        by_place: dict[object, Error] = {}
        verdicts: dict[Signature, dict[object, bool]] = {}
        candidates = sorted(self._hits(log), key=lambda item: _precedence(*item))
        for signature, hit in candidates:
            error = Error(hit, signature, log)
            if error.place in by_place:
                continue
            if signature.requires:
                tried = verdicts.setdefault(signature, {})
                key = (hit.evidence.text, hit.raised and tuple(hit.raised.frames))
                if key not in tried and len(tried) < _MOST_CONDITIONS:
                    tried[key] = self._applies(signature, hit, log)
                if not tried.get(key):
                    continue
            by_place[error.place] = error
        return by_place.values()

    def _hits(self, log: Log) -> Iterator[tuple[Signature, Hit]]:
        keys = self._keys_in(log.squashed)
        for signature in self._signatures:
            may_match = not keys.isdisjoint([pattern.key for pattern in signature.patterns])
            if may_match and signature not in self._too_slow:
                with self._reporting(signature):
                    yield from ((signature, hit) for hit in _best_hits(log, signature))

    def _keys_in(self, text: str) -> set[str]:
        keys = [pattern.key for signature in self._signatures for pattern in signature.patterns]
        if len(text) < _LONG_TEXT or not keys:
            return {key for key in keys if key in text}
        from ...reading.scanner import texts_in  # a paste does without Hyperscan

        return texts_in(text, keys, self._cache)

    def _applies(self, signature: Signature, hit: Hit, log: Log) -> bool:
        if signature not in self._too_slow:
            with self._reporting(signature):
                return SignatureRenderer(signature, hit, log, self._known).applies()
        return False

    def explain(self, error: Error) -> Finding | None:
        if isinstance(signature := error.known, Signature) and signature not in self._too_slow:
            with self._reporting(signature):
                finding = SignatureRenderer(signature, error.hit, error.log, self._known).finding()
                finding = _with_likeliest_kind(finding, signature, error.hit)
                return _with_operand(finding, error.hit, self._known)
        return None

    @contextmanager
    def _reporting(self, signature: Signature) -> Generator[None]:
        """Notes a signature's mistake, and lets the diagnosis go on."""
        try:
            yield
        except (BrokenTemplate, SlowPattern) as problem:
            self._problems[f"{signature.id}: {problem}"] = None
            if isinstance(problem, SlowTemplate | SlowPattern):
                self._too_slow.add(signature)

    def problems(self) -> Iterable[Finding]:
        title = "A signature was skipped"
        for problem in self._problems:
            yield Finding("broken-signature", "config", "info", title, problem, source="signature")


def _with_likeliest_kind(finding: Finding, signature: Signature, hit: Hit) -> Finding:
    if not signature.other_kinds:
        return finding
    frames = hit.raised.all_frames if hit.raised else []
    message = from_quoted_exception(hit.evidence.text)
    about = choose_kind(
        signature.kind, signature.other_kinds, message, frames[-1] if frames else None
    )
    return replace(
        finding,
        kind=about.kind,
        explanation=f"{finding.explanation} {about.reason}".strip(),
        fixes=(*finding.fixes, *about.fixes),
    )


def _with_operand(finding: Finding, hit: Hit, known: KnownOptions) -> Finding:
    if finding.id not in _ABOUT_ANY_EMPTY_VALUE:
        return finding
    from .empty_operand import with_empty_operand  # slow to load, and seldom needed

    named = with_empty_operand(finding, hit)
    frames = (frame for crash in known.crashes for frame in crash.frames)
    recorded = {item.name for frame in frames for item in frame.variables if item.is_empty}
    if named.values.get("operand") in recorded:  # the recorded values say it, and why
        return replace(named, explanation=finding.explanation)
    return named


def _best_hits(log: Log, signature: Signature) -> Iterator[Hit]:
    by_place: dict[object, list[Hit]] = {}
    for hit in log.find(signature.patterns):
        # Other output can trail an exception's message, and must not excuse it.
        if signature.rank != "noise" or hit.lines[0] == hit.first:
            by_place.setdefault(hit.raised or hit.first, []).append(hit)
    for hits in by_place.values():  # each wording that matches adds its captures
        values = {name: value for hit in reversed(hits) for name, value in hit.values.items()}
        best = min(hits, key=lambda hit: (hit.lines[0].number, -hit.fixed_length))
        yield replace(best, values=values)


def _precedence(signature: Signature, hit: Hit) -> tuple[object, ...]:
    rank = _RANK_ORDER.index(signature.rank)
    # A launcher's summary can trail an exception's message, and must not speak for it.
    is_trailing = signature.rank == "wrapper" and hit.lines[0] != hit.first
    standing = (
        not signature.is_users,
        is_trailing,
        signature.broad,
        rank,
        signature.requires is None,
    )
    return *standing, hit.lines[0].number, -hit.fixed_length
