"""Reads the code that raised an error, as text, and says what it needed and what it got."""

from collections.abc import Sequence
from dataclasses import replace

from ....triage.core.findings import Finding
from ....triage.core.shortening import TITLE_LENGTH, shortened
from ....triage.parsing.log import Log
from ...host.app_log import logged
from .condition_text import condition_sentences, condition_title, has_facts
from .excerpt import raising_source
from .failure import Failure, SourceContext
from .files import SourceFiles
from .stack import Place, raised_by
from .statement_text import statement_sentences
from .unwritten import unwritten_method

__all__ = ["SourceContext", "SourceFiles", "with_raising_source"]

_MOST_FINDINGS = 3


def with_raising_source(
    findings: tuple[Finding, ...], logs: Sequence[Log], context: SourceContext
) -> tuple[Finding, ...]:
    """Adds its source and what that shows to each of the first errors that has a traceback."""
    explained = list(findings)
    for at, finding in enumerate(findings[:_MOST_FINDINGS]):
        raised = raised_by(finding, logs) if finding.severity == "error" else None
        if raised and raised.all_frames:
            with logged("read deeply nested source", RecursionError):
                explained[at] = _explained(finding, Failure(raised, context, finding.crash_values))
    return tuple(explained)


def _explained(finding: Finding, failure: Failure) -> Finding:
    if not (place := failure.place):
        return _with_paragraphs(finding, [], _why_no_source(failure))
    guard = failure.guard
    source = raising_source(place, guard)
    values = statement_sentences(failure, place)
    unwritten = unwritten_method(failure, place)
    is_recognised = finding.source != "inference"
    adds_facts = guard and (not is_recognised or has_facts(failure, guard))
    reasons = condition_sentences(failure, guard) if guard and adds_facts else []
    reasons += [unwritten.sentence] if unwritten else []
    reasons += [f"A comment there says: “{source.comment}”"] if source.comment else []
    finding = replace(finding, raising_source=source)
    if is_recognised:  # a signature's own words say more than the code does
        return _with_paragraphs(finding, values, [*reasons, *_if_moved(place)])
    if not failure.stack.message and (guard or unwritten):
        words = condition_title(failure, guard) if guard else unwritten and unwritten.title
        title = shortened(f"{failure.stack.exception}: {words}", TITLE_LENGTH)
        finding = replace(finding, title=title)
    if guard or unwritten:
        return _with_paragraphs(finding, [*values, *reasons], _if_moved(place))
    return _with_paragraphs(finding, values, [*reasons, *_if_moved(place)])


def _with_paragraphs(finding: Finding, before: list[str], after: list[str]) -> Finding:
    paragraphs = (" ".join(before), finding.explanation, " ".join(after))
    return replace(finding, explanation="\n\n".join(filter(None, paragraphs)))


def _if_moved(place: Place) -> list[str]:
    if place.line == place.frame.line:
        return []
    return [
        f"`{place.point.module.path}` is not the version that ran: this statement is on line "
        f"{place.line} there, and on line {place.frame.line} in the traceback. The code around it "
        "may differ too."
    ]


def _why_no_source(failure: Failure) -> list[str]:
    frame = failure.stack.frames[failure.depth]
    if path := failure.stack.differing.get(failure.depth):
        return [
            f"`{path}` differs from the file that ran, and the failed statement could not be "
            "found in it. Its source is not shown."
        ]
    if failure.stack.files.direct or not frame.path.endswith(".py"):
        return []
    name = "/".join(frame.path.split("/")[-3:])
    return [f"`{name}` is not in the project or environment that you picked, so it was not read."]
