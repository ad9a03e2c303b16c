"""Says what can honestly be said about an error that no signature knows."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ..core.findings import EVIDENCE_LIMIT, Evidence, Finding, Fix
from ..parsing.frames import Frame, library_of, place, users_frame
from ..parsing.log import Hit, Log
from .base import Engine, Error
from .topics import Topic, topic_of

_PROGRAMMING_ERRORS = {
    "AttributeError",
    "IndexError",
    "KeyError",
    "NameError",
    "SyntaxError",
    "IndentationError",
    "TypeError",
    "UnboundLocalError",
    "ZeroDivisionError",
}
_QUOTED_EXCEPTION = re.compile(r"\b[A-Z]\w{2,60}(?:Error|Exception)(?::|\() ?\S")
_TITLE_LENGTH = 110
_COMPLAINT = re.compile(
    rf"{_QUOTED_EXCEPTION.pattern}|^\s*(?:[\w./-]{{1,60}}: )?(?:[Ee]rror|ERROR|[Ff]atal|FATAL): \S"
    r"|\bCheck failed: |^Fatal Python error: |\bCUresult error|^\s*what\(\): "
)
_BARE = re.compile(r"[\w.]+(?::[\W\d]*)?")  # an exception without a word of message
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[A-Z`])")
_ASKS = re.compile(
    r"\b(?:please|must be|not support\w*|should|needs?|requires?|try|consider|make sure|set|use"
    r"|instead)\b",
    re.I,
)
_IDLE_ADVICE = re.compile(
    r"report|issue|github|debugging|stacktrace|unreachable|ignore|suppress|not happen", re.I
)


class InferenceEngine(Engine):
    def errors(self, log: Log) -> Iterable[Error]:
        return [Error(Hit(tuple(raised.lines), {}, raised), None, log) for raised in log.exceptions]

    def explain(self, error: Error) -> Finding:
        return _describe_exception(error.hit)

    def last_resort(self, log: Log, harmless: Sequence[Error]) -> Finding | None:
        lead = _describe_complaint(log, {error.hit.first.number for error in harmless})
        return lead and replace(lead, source="inference")


def _describe_exception(hit: Hit) -> Finding:
    frames = hit.raised.all_frames if hit.raised else []
    own, innermost = users_frame(frames), frames[-1] if frames else None
    in_own_code = own is not None and own == innermost
    is_bug = in_own_code and hit.raised is not None and hit.raised.type in _PROGRAMMING_ERRORS
    source = hit.raised.source if hit.raised else ""
    is_bare = _BARE.fullmatch(hit.first.text.strip()) is not None
    message = f"{hit.first.text.strip()}: {source}" if is_bare else hit.evidence.text
    topic = None if is_bug else topic_of(message, innermost)
    kind = topic.kind if topic else "unknown"
    sentences = ["This is the first error that training did not get past."]
    if innermost:
        where = "in your code, at" if in_own_code else "at"
        sentences.append(f"It was raised {where} {place(innermost)}.")
        if own and not in_own_code:
            sentences.append(f"The last line of your own code on the way there is {place(own)}.")
    else:
        sentences.append("Its traceback is not in this log.")
    if not is_bug:
        sentences.append(_about(topic))
    return Finding(
        id="unrecognised-exception",
        kind="user-code" if is_bug else kind,
        severity="error",
        title=_shortened(hit.first.text.strip()),
        explanation=" ".join(sentences),
        evidence=_with_source(hit.evidence, source) if is_bare else hit.evidence,
        fixes=(*_advice(message, topic), *_next_steps(own, innermost)),
        source="inference",
        values={"exception": hit.raised.type} if hit.raised else {},
    )


def _describe_complaint(log: Log, harmless: set[int]) -> Finding | None:
    """Finds a line that reports an error, or a truncated traceback, in a log with no exception."""
    for line in log.messages:
        is_complaint = line.level == "ERROR" or _COMPLAINT.search(line.text)
        hit = Hit((line,), {}, None)
        is_passed = line.number in harmless or hit.is_warning or not line.text.strip()
        if is_complaint and not is_passed and not log.outlived(hit):
            quoted = _QUOTED_EXCEPTION.search(line.text)
            message = line.text[quoted.start() if quoted else 0 :].strip()
            topic = topic_of(message, None)
            return Finding(
                id="complaint",
                kind=topic.kind if topic else "unknown",
                severity="warning",
                title=_shortened(line.text.strip()),
                explanation=f"Nothing shows whether this ended the run. {_about(topic)}",
                evidence=hit.evidence,
                fixes=(*_advice(message, topic), *_next_steps(None, None)),
            )
    if log.truncated_traceback and not log.outlived(
        hit := Hit((log.truncated_traceback,), {}, None)
    ):
        title = "The traceback is truncated before its exception"
        explanation = f"Its last frame here is {place(log.frames[-1])}."
        fix = Fix("Include the rest", "The error's message follows the last frame.", "manual")
        evidence = _with_source(hit.evidence, log.frames[-1].source)
        return Finding("cut-off", "incomplete", "warning", title, explanation, evidence, (fix,))
    return None


def _about(topic: Topic | None) -> str:
    if topic:
        return f"Trainmedic does not know this message. By its wording, it is about {topic.about}."
    return "Trainmedic does not know this message, and will not guess at a cause."


def _with_source(evidence: Evidence, source: str) -> Evidence:
    text = f"{evidence.text} (at: {source})" if source else evidence.text
    return replace(evidence, text=text[:EVIDENCE_LIMIT])


def _advice(message: str, topic: Topic | None) -> list[Fix]:
    steps = [Fix(topic.step, topic.detail, "manual")] if topic else []
    sentences = _SENTENCE_END.split(message.partition(": ")[2])
    # Advice to post a report, or to silence the error, fixes nothing.
    asked = [text for text in sentences if _ASKS.search(text) and not _IDLE_ADVICE.search(text)]
    if asked:
        steps.insert(0, Fix("Go by the message's own words", " ".join(asked), "manual"))
    return steps


def _next_steps(own: Frame | None, innermost: Frame | None) -> list[Fix]:
    steps: list[Fix] = []
    if own and (own == innermost or own.function not in {"<module>", "main"}):
        detail = f"Print the values that reach {place(own)}, and try that part on one sample."
        steps.append(Fix("Start at the last line of your own code", detail, "manual"))
    library = innermost and library_of(innermost)
    if library and library != "python":
        detail = (
            f"Search the issue tracker of `{library}` for the message. Upgrade or downgrade it to "
            "the version that your framework asks for."
        )
        steps.append(Fix(f"Look the message up for {library}", detail, "manual"))
    if not steps:
        detail = "The lines above the message show where it came from. Diagnose the entire log."
        steps.append(Fix("Include the traceback", detail, "manual"))
    return steps


def _shortened(text: str) -> str:
    return text if len(text) <= _TITLE_LENGTH else text[: _TITLE_LENGTH - 1] + "…"
