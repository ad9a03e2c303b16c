"""Picks the line that most likely reports a failure, in a log that has no exception."""

import re
from collections.abc import Iterable
from itertools import islice

from ..parsing.log import Hit, Log
from ..parsing.quoted import QUOTED_EXCEPTION, from_quoted_exception
from ..reading.clean import Line
from .guesses import guess
from .topics import Guess

_TITLE_LINES = 4
_PASTE_LINES = 40
_MOST_TRIED = 8
_REPORT = re.compile(
    rf"{QUOTED_EXCEPTION.pattern}|^\s*(?:[\w./-]{{1,60}}: )?(?:[Ee]rror|ERROR|[Ff]atal|FATAL): \S"
    r"|\bCUresult error",
    re.ASCII,
)
_FAILURE = re.compile(
    r"(?i)\b(?:failed|failure|error|unable to|cannot|can.t|could not|timed out)\b", re.ASCII
)
# In a paste that has lost its exception's name, these words tell a message from other text.
_TROUBLE = re.compile(
    r"(?i)error|fail|invalid|expected|cannot|n't|must|unable|unsupported|mismatch|unknown|abort"
    r"|\bnan\b|exceed|too (?:long|many|large)|died|killed|were given|missing \d|is missing"
    r"|\bnot (?:found|support|defined|implemented|initiali[sz]ed|iterable|callable|divisible|match)"
    r"|\b(?:does|could|did|must) not\b|\bno (?:module|attribute|such|space)\b"
    r"|报错|错误|失败|无法"
)
# A printed string, a line that only announces the message, code, or a count of no problems.
_NOT_A_MESSAGE = re.compile(
    r"\\n|:$|^\s*(?:return |[\w.]+ = )"
    r"|\b(?:no|0|without) (?:errors?|failures?|missing|unexpected)\b"
)


def best_complaint(log: Log, harmless: set[int], *, is_paste: bool) -> Hit | None:
    """Prefers a line whose subject can be told. Others count only in a report or a title."""

    def is_lead(hit: Hit) -> bool:
        most_lines = _PASTE_LINES if "error:" in hit.first.text else _TITLE_LINES
        return not hit.is_warning or (is_paste and len(log.messages) <= most_lines)

    def standing(lines: Iterable[Line]) -> list[Hit]:
        hits = (Hit((line,), {}, None) for line in lines if line.number not in harmless)
        kept = (hit for hit in hits if is_lead(hit) and not log.outlived(hit))
        return list(islice(kept, _MOST_TRIED))

    reports = standing(filter(_is_report, log.messages))
    troubled = standing(_troubled(log) if is_paste else ())
    for hit in (*reports, *troubled):
        if guess_about_line(hit.first.text).kind != "unknown":
            return hit
    is_short = len(log.messages) <= _TITLE_LINES or log.truncated_traceback
    return next(iter([*reports, *(troubled if is_short else ())]), None)


def guess_about_line(text: str) -> Guess:
    return guess(from_quoted_exception(text), None)


def _is_report(line: Line) -> bool:
    if line.level:
        return line.level == "ERROR" and bool(line.text.strip())
    # Escaped line breaks mark a printed string, such as a prompt or a model's output.
    return "\\n" not in line.text and _REPORT.search(line.text) is not None


def _troubled(log: Log) -> Iterable[Line]:
    """Whoever pastes only a few lines takes them for a failure, so weaker signs count there."""
    lines = [row for row in log.messages if not _NOT_A_MESSAGE.search(row.text)]
    if len(lines) <= _TITLE_LINES or log.truncated_traceback:
        yield from (line for line in lines[:_TITLE_LINES] if _TROUBLE.search(line.text))
    if len(lines) <= _PASTE_LINES:
        yield from (line for line in lines if _FAILURE.search(line.text))
