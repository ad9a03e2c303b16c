"""Guesses what an unknown message is about, and gives the advice that goes with the guess."""

import re

from ..core.findings import Fix
from ..parsing.frames import Frame
from ..parsing.quoted import without_quoted_text
from .resemblance import resembled_signature
from .signatures.catalogue import Signature
from .topics import POSSIBLE, Guess, by_likelihood
from .wording import likelihoods

_LONGEST_QUOTE = 100
_MOST_BORROWED = 2
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[A-Z`])")
_ASKS = re.compile(
    r"\b(?:please|must be|not support\w*|should|needs?|requires?|try|consider|make sure|set|use"
    r"|instead)\b",
    re.I,
)
_IDLE_ADVICE = re.compile(
    r"report|issue|github|debugging|stacktrace|unreachable|ignore|suppress|not happen", re.I
)
# Python words these alike whatever they are about, so a likeness says nothing.
_PYTHONS_OWN = re.compile(
    r"^(?:Type|Index|Key|Name|UnboundLocal)Error|has no attribute '|values to unpack"
    r"|(?:list|tuple|string) index out of range"
)


def guess(text: str, innermost: Frame | None) -> Guess:
    """Goes by a known message that is nearly the same, or else by the wording and the place."""
    message = without_quoted_text(text)
    likely = likelihoods(message, innermost)
    kind = max(likely, key=lambda kind: likely[kind])
    may_resemble = likely[kind] >= POSSIBLE and not _PYTHONS_OWN.search(message)
    alike = resembled_signature(message, kind) if may_resemble else None
    found = _from_resemblance(alike) if alike else by_likelihood(likely)
    reason = f"No signature knows this message. {found.reason}".strip()
    return Guess(found.kind, reason, (*_own_advice(message), *found.fixes))


def _from_resemblance(signature: Signature) -> Guess:
    known = signature.patterns[0].outline[:_LONGEST_QUOTE].replace("`", "'")
    reason = f"It resembles `{known}`, which `trainmedic signatures {signature.id}` lists."
    # The other remedies need values that only the known wording has.
    plain = [
        Fix(remedy.title, remedy.detail, "manual")
        for remedy in signature.remedies
        if not remedy.when and not re.search(r"\{[{%]", remedy.title + remedy.detail)
    ]
    return Guess(signature.kind, reason, tuple(plain[:_MOST_BORROWED]))


def _own_advice(message: str) -> list[Fix]:
    sentences = _SENTENCE_END.split(message.partition(": ")[2])
    # Advice to post a report, or to silence the error, fixes nothing.
    asked = [text for text in sentences if _ASKS.search(text) and not _IDLE_ADVICE.search(text)]
    return [Fix("Go by the message's own words", " ".join(asked), "manual")] if asked else []
