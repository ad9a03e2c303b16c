"""Says what can honestly be said about an error that no signature knows."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ..core.findings import EVIDENCE_LIMIT, Evidence, Finding, Fix, Kind
from ..core.shortening import TITLE_LENGTH, shortened
from ..parsing.fatal_lines import fatal_column
from ..parsing.frames import Frame, library_of, place, users_frame
from ..parsing.log import Hit, Log
from ..parsing.quoted import from_quoted_exception
from .base import Engine, Error
from .complaints import best_complaint, guess_about_line
from .guesses import guess
from .topics import Guess, choose_kind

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
_ALSO_IN_OWN_CODE: tuple[Kind, ...] = ("data", "dependency", "config", "checkpoint")
_BARE = re.compile(r"[\w.]+(?::[\W\d]*)?")  # an exception without a word of message
_REWARD_FUNCTION = re.compile(
    r"reward(?!_?model)|score|grade|(?:extract|parse)_(?:answer|solution)"
)
_IN_REWARD = "A reward function must cope with anything that the model writes."


class InferenceEngine(Engine):
    def __init__(self, *, is_paste: bool = True) -> None:
        self._is_paste = is_paste

    def errors(self, log: Log) -> Iterable[Error]:
        for raised in log.exceptions:
            yield Error(Hit(tuple(raised.lines), {}, raised), None, log)
        for line in log.messages:
            if (column := fatal_column(line.text)) is not None:
                yield Error(Hit((line,), {}, None, column=column), None, log, ends_process=True)

    def explain(self, error: Error) -> Finding:
        if error.ends_process:
            return _describe_fatal_line(error.hit)
        return _describe_exception(error.hit, error.log)

    def last_resort(self, log: Log, harmless: Sequence[Error]) -> Finding | None:
        passed = {error.hit.first.number for error in harmless}
        hit = best_complaint(log, passed, is_paste=self._is_paste)
        return _describe_complaint(hit, log) if hit else _describe_truncation(log)


def _describe_exception(hit: Hit, log: Log) -> Finding:
    assert hit.raised
    frames, source = hit.raised.all_frames, hit.raised.source
    own, innermost = users_frame(frames), frames[-1] if frames else None
    title = hit.first.text.strip()
    is_bare = _BARE.fullmatch(title) is not None
    message = f"{title}: {source}" if is_bare else hit.evidence.text
    if hit.raised.is_quoted:
        title = message = from_quoted_exception(title)
    sentences = ["This is the first error that training did not get past."]
    if not innermost:
        is_truncated = log.truncated_traceback is not None
        last = log.frames[-1] if is_truncated else None
        about = guess(message, last if last and library_of(last) else None)
        sentences.append(f"Its traceback is {'truncated' if is_truncated else 'not in this log'}.")
    elif own == innermost:
        about = _about_own_code(hit.raised.type, message, frames)
        sentences.append(f"It was raised in your code, at {place(innermost)}.")
    else:
        about = guess(message, innermost)
        sentences.append(f"It was raised at {place(innermost)}.")
        if own:
            sentences.append(f"The last line of your own code on the way there is {place(own)}.")
    return Finding(
        id="unrecognised-exception",
        kind=about.kind,
        severity="error",
        title=shortened(title, TITLE_LENGTH),
        explanation=" ".join([*sentences, about.reason]).strip(),
        evidence=_with_source(hit.evidence, source) if is_bare else hit.evidence,
        fixes=(*about.fixes, *(_next_steps(frames) if frames else _ask_for_frames(log))),
        source="inference",
        values={"exception": hit.raised.type},
    )


def _about_own_code(exception: str, message: str, frames: Sequence[Frame]) -> Guess:
    if any(_REWARD_FUNCTION.search(frame.function) for frame in frames if not library_of(frame)):
        return Guess("user-code", _IN_REWARD, ())
    if exception in _PROGRAMMING_ERRORS:
        return choose_kind("user-code", _ALSO_IN_OWN_CODE, message, frames[-1])
    return guess(message, frames[-1])


def _describe_fatal_line(hit: Hit) -> Finding:
    text = hit.first.text.strip()
    about = guess(text, None)
    detail = (
        "The message or its path names the library. Install a release that was built for this "
        "torch and this GPU, or turn off the feature that uses it."
    )
    step = Fix("Change the version of the library that stopped", detail, "manual")
    return Finding(
        id="fatal-line",
        kind=about.kind,
        severity="error",
        title=shortened(text[hit.column :], TITLE_LENGTH),
        explanation=f"Native code ended the process here, with no exception. {about.reason}",
        evidence=hit.evidence,
        fixes=(*about.fixes, step),
        source="inference",
    )


def _describe_complaint(hit: Hit, log: Log) -> Finding:
    text = hit.first.text.strip()
    about = guess_about_line(text)
    return Finding(
        id="complaint",
        kind=about.kind,
        severity="warning",
        title=shortened(text, TITLE_LENGTH),
        explanation=f"Nothing shows whether this ended the run. {about.reason}",
        evidence=hit.evidence,
        fixes=(*about.fixes, *_ask_for_frames(log)),
        source="inference",
    )


def _describe_truncation(log: Log) -> Finding | None:
    last = log.truncated_traceback
    if not last or log.outlived(hit := Hit((last,), {}, None)):
        return None
    return Finding(
        id="cut-off",
        kind="incomplete",
        severity="warning",
        title="The traceback is truncated before its exception",
        explanation=f"Its last frame here is {place(log.frames[-1])}.",
        evidence=_with_source(hit.evidence, log.frames[-1].source),
        fixes=(Fix("Include the rest", "The error's message follows the last frame.", "manual"),),
        source="inference",
    )


def _with_source(evidence: Evidence, source: str) -> Evidence:
    text = f"{evidence.text} (at: {source})" if source else evidence.text
    return replace(evidence, text=text[:EVIDENCE_LIMIT])


def _next_steps(frames: Sequence[Frame]) -> list[Fix]:
    own, innermost = users_frame(frames), frames[-1]
    library = library_of(innermost)
    steps: list[Fix] = []
    if own and (library in {None, "python"} or own.function not in {"<module>", "main"}):
        detail = f"Print the values that reach {place(own)}, and try that part on one sample."
        steps.append(Fix("Start at the last line of your own code", detail, "manual"))
    if library == "python":
        callers = (library_of(frame) for frame in reversed(frames))
        library = next((name for name in callers if name != "python"), None)
    if library:
        detail = (
            f"Search the issue tracker of `{library}` for the message. Upgrade or downgrade it to "
            "the version that your framework asks for."
        )
        steps.append(Fix(f"Look the message up for {library}", detail, "manual"))
    return steps


def _ask_for_frames(log: Log) -> list[Fix]:
    if log.truncated_traceback:
        detail = "Its last frames show where the error came from."
        return [Fix("Include the end of the traceback", detail, "manual")]
    if log.frames:
        return _next_steps(log.frames)
    detail = "The lines above the message show where it came from. Diagnose the entire log."
    return [Fix("Include the traceback", detail, "manual")]
