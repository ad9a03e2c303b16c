"""Guesses what an unknown message is about, and gives the advice that goes with the guess."""

import re
from typing import NamedTuple

from ..core.findings import Fix, Kind
from ..parsing.frames import Frame
from .resemblance import Resemblance, resemblance
from .topics import Topic, topic_of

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
)
_QUOTED_TEXT = re.compile(
    r"(?i)\b(?:response|answer|completion|output|solution|prediction|text|content|prompt|sample)s?"
    r"(?: format| string| was| is)?['\"]?[:=] ?(?=\S.{30})|<think>|<\|im_start\|>"
)


class Guess(NamedTuple):
    kind: Kind
    reason: str  # whole sentences
    fixes: tuple[Fix, ...]


def guess(text: str, innermost: Frame | None, prose: str = "") -> Guess:
    """Goes by a known message that is nearly the same, by the wording, or by similar messages."""
    message = _own_words(text)
    topic = topic_of(message, innermost)
    if prose and (not topic or topic.is_last_resort):  # the reporter may say what they were doing
        told = topic_of(prose, None)
        topic = told if told and not told.is_last_resort else topic
    alike = None if topic and _PYTHONS_OWN.search(message) else resemblance(message)
    if alike and alike.is_close:
        found = _from_resemblance(alike)
    elif topic:
        found = _from_topic(topic)
    elif alike:
        found = _from_resemblance(alike)
    else:
        found = Guess("unknown", "", ())
    reason = f"No signature knows this message. {found.reason}".strip()
    return Guess(found.kind, reason, (*_own_advice(message), *found.fixes))


def _from_topic(topic: Topic) -> Guess:
    start = "Such an error is most often" if topic.is_last_resort else "By its wording, it is"
    step = Fix(topic.step, topic.detail, "manual")
    return Guess(topic.kind, f"{start} about {topic.about}.", (step,))


def _from_resemblance(alike: Resemblance) -> Guess:
    signature = alike.signature
    known = signature.patterns[0].outline[:_LONGEST_QUOTE].replace("`", "'")
    reason = f"It resembles `{known}`, which `trainmedic signatures {signature.id}` lists."
    # The other remedies need values that only the known wording has.
    plain = [
        Fix(remedy.title, remedy.detail, "manual")
        for remedy in signature.remedies
        if not remedy.when and not re.search(r"\{[{%]", remedy.title + remedy.detail)
    ]
    return Guess(alike.kind, reason, tuple(plain[:_MOST_BORROWED]) if alike.is_close else ())


def _own_words(message: str) -> str:
    """Leaves out a model's output or a sample that the message goes on to quote."""
    quoted = _QUOTED_TEXT.search(message)
    return message[: quoted.start()] if quoted else message


def _own_advice(message: str) -> list[Fix]:
    sentences = _SENTENCE_END.split(message.partition(": ")[2])
    # Advice to post a report, or to silence the error, fixes nothing.
    asked = [text for text in sentences if _ASKS.search(text) and not _IDLE_ADVICE.search(text)]
    return [Fix("Go by the message's own words", " ".join(asked), "manual")] if asked else []
