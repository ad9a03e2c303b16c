"""What can honestly be said about an exception that no signature knows."""

import re

from .findings import Evidence, Finding, Fix
from .tracebacks import Frame, Raised

_LIBRARY = re.compile(
    r"(?:site|dist)-packages[/\\](?P<installed>\w+)|[/\\]lib[/\\]python\d|^<|\.pyx$|\.pxi$"
    r"|[/\\](?P<checkout>verl|swift|llamafactory|openrlhf|megatron|agentlightning|trl|vllm)[/\\]"
)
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
_TITLE_LENGTH = 110


def describe_exception(raised: Raised, evidence: Evidence) -> Finding:
    own = next((frame for frame in reversed(raised.frames) if _is_users(frame)), None)
    innermost = raised.frames[-1] if raised.frames else None
    in_own_code = own is not None and own == innermost
    is_bug = in_own_code and raised.type in _PROGRAMMING_ERRORS
    sentences = ["This is the first error that training did not get past."]
    if own and in_own_code:
        sentences.append(f"It was raised in your code, at {_place(own)}.")
    elif innermost:
        sentences.append(f"It was raised at {_place(innermost)}.")
        if own:
            sentences.append(f"The last line of your own code on the way there is {_place(own)}.")
    else:
        sentences.append("Its traceback is not in this log.")
    if not is_bug:
        sentences.append("Trainmedic does not know this message, and will not guess at a cause.")
    return Finding(
        id="unrecognised-exception",
        kind="user-code" if is_bug else "unknown",
        severity="error",
        title=_shortened(raised.lines[0].text.strip()),
        explanation=" ".join(sentences),
        evidence=evidence,
        fixes=tuple(_next_steps(own, innermost)),
    )


def _next_steps(own: Frame | None, innermost: Frame | None) -> list[Fix]:
    steps: list[Fix] = []
    if own:
        detail = f"Print the values that reach {_place(own)}, and try that part on one sample."
        steps.append(Fix("Start at the last line of your own code", detail, "manual"))
    library = innermost and _LIBRARY.search(innermost.path)
    if library and (name := library["installed"] or library["checkout"]):
        detail = (
            f"Search the issue tracker of `{name}` for the message, and compare its installed "
            "version with the one that your framework asks for."
        )
        steps.append(Fix(f"Look the message up for {name}", detail, "manual"))
    if not innermost:
        detail = "The lines above the message show where it came from. Diagnose the whole log."
        steps.append(Fix("Include the traceback", detail, "manual"))
    return steps


def _is_users(frame: Frame) -> bool:
    return not _LIBRARY.search(frame.path)


def _place(frame: Frame) -> str:
    return f"`{frame.path}:{frame.line}`" + (f" in `{frame.function}`" if frame.function else "")


def _shortened(text: str) -> str:
    return text if len(text) <= _TITLE_LENGTH else text[: _TITLE_LENGTH - 1] + "…"
