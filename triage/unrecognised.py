"""What can honestly be said about an error that no signature knows."""

import re

from .findings import Finding, Fix
from .frames import Frame, library_of, place, users_frame
from .log import Hit, Log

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
_NO_GUESS = "Trainmedic does not know this message, and will not guess at a cause."


def describe_exception(hit: Hit) -> Finding:
    frames = hit.raised.all_frames if hit.raised else []
    own, innermost = users_frame(frames), frames[-1] if frames else None
    in_own_code = own is not None and own == innermost
    is_bug = in_own_code and hit.raised is not None and hit.raised.type in _PROGRAMMING_ERRORS
    sentences = ["This is the first error that training did not get past."]
    if own and in_own_code:
        sentences.append(f"It was raised in your code, at {place(own)}.")
    elif innermost:
        sentences.append(f"It was raised at {place(innermost)}.")
        if own:
            sentences.append(f"The last line of your own code on the way there is {place(own)}.")
    else:
        sentences.append("Its traceback is not in this log.")
    if not is_bug:
        sentences.append(_NO_GUESS)
    return Finding(
        id="unrecognised-exception",
        kind="user-code" if is_bug else "unknown",
        severity="error",
        title=_shortened(hit.first.text.strip()),
        explanation=" ".join(sentences),
        evidence=hit.evidence,
        fixes=tuple(_next_steps(own, innermost)),
    )


def describe_complaint(log: Log, harmless: set[int]) -> Finding | None:
    """For a log with no exception of its own: a line that reports one, or a cut traceback."""
    for line in log.messages:
        is_complaint = line.level == "ERROR" or _QUOTED_EXCEPTION.search(line.text)
        hit = Hit((line,), {}, None)
        is_passed = line.number in harmless or hit.is_warning or not line.text.strip()
        if is_complaint and not is_passed and not log.outlived(hit):
            explanation = f"Nothing shows whether this ended the run. {_NO_GUESS}"
            title, fixes = _shortened(line.text.strip()), tuple(_next_steps(None, None))
            return Finding(
                "complaint", "unknown", "warning", title, explanation, hit.evidence, fixes
            )
    if log.cut_traceback and not log.outlived(hit := Hit((log.cut_traceback,), {}, None)):
        title = "The traceback is cut off before its exception"
        explanation = f"Its last frame here is {place(log.frames[-1])}."
        fix = Fix("Include the rest", "The error's message follows the last frame.", "manual")
        return Finding("cut-off", "incomplete", "warning", title, explanation, hit.evidence, (fix,))
    return None


def _next_steps(own: Frame | None, innermost: Frame | None) -> list[Fix]:
    steps: list[Fix] = []
    if own:
        detail = f"Print the values that reach {place(own)}, and try that part on one sample."
        steps.append(Fix("Start at the last line of your own code", detail, "manual"))
    library = innermost and library_of(innermost)
    if library and library != "python":
        detail = (
            f"Search the issue tracker of `{library}` for the message, and compare its installed "
            "version with the one that your framework asks for."
        )
        steps.append(Fix(f"Look the message up for {library}", detail, "manual"))
    if not steps:
        detail = "The lines above the message show where it came from. Diagnose the whole log."
        steps.append(Fix("Include the traceback", detail, "manual"))
    return steps


def _shortened(text: str) -> str:
    return text if len(text) <= _TITLE_LENGTH else text[: _TITLE_LENGTH - 1] + "…"
