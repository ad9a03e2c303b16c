"""Tells from a program's own words that it went on training, ended well or was started again.

These forms are looser than a framework's step lines, so one alone shows little.
"""

import re
from collections.abc import Sequence
from itertools import islice, takewhile

from ..reading.clean import Line

_REPORT = re.compile(
    r"(?i)loss\w{0,12}['\"]? ?[:=] ?(?:tensor\()?-?\d|training_iteration\b\W{1,12}\d"
    r"|\| RUNNING +\|[^|]+\|.*\d +\|"  # a row of Tune's table
)
_COUNTED_STEP = re.compile(r"(?i)\b(?:step|iter|iteration)[:=] {0,12}([\d,]+)\b.{0,200}\d\.\d")
_FINISH = re.compile(
    r"(?i)^\W{0,12}(?:all )?(?:done|finished)\W{0,12}$|exits successfully|^Job '\S+' succeeded"
    r"|\b(?:training|fine-?tuning) (?:is |has )?(?:complete|done|finished)|finished training"
    r"|End time of running main|\b(?:model|adapter|checkpoint) (?:is |was )?saved\b"
)
_DIGITS = re.compile(r"\d+")
_LAST_LINES = 6
_FIRST_LINES = 12
_TELLING_LENGTH = 30
_REPEATED_LINES = 3


def last_reports(lines: Sequence[Line], most: int) -> list[Line]:
    """Returns the last lines that report a loss or an iteration, the latest first."""
    return list(islice((line for line in reversed(lines) if _REPORT.search(line.text)), most))


def last_counted_steps(lines: Sequence[Line], most: int) -> list[Line]:
    """Returns a line for each of the last steps that has its number and a measurement."""
    by_step: dict[str, Line] = {}
    for line in reversed(lines):
        if len(by_step) == most:
            break
        if counted := _COUNTED_STEP.search(line.text):
            by_step.setdefault(counted[1], line)
    return list(by_step.values())


def finishing_line(lines: Sequence[Line]) -> Line | None:
    last = islice((line for line in reversed(lines) if line.text.strip()), _LAST_LINES)
    return next((line for line in last if _FINISH.search(line.text)), None)


def starts_again(lines: Sequence[Line], after: int) -> bool:
    """Returns whether the log's first lines come again after that line, as in an appended run."""
    opening = (line for line in lines[:_FIRST_LINES] if len(line.text.strip()) >= _TELLING_LENGTH)
    # Every rank prints the same traceback, so a paste that opens with one says nothing.
    before = takewhile(lambda line: line.number < after and "Traceback" not in line.text, opening)
    first = {_DIGITS.sub("", line.text) for line in before if not line.text.startswith(" ")}
    later = {_DIGITS.sub("", line.text) for line in lines if line.number > after}
    return len(first & later) >= _REPEATED_LINES
