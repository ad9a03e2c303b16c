"""Picks the lines of a log that a shell or a launcher may have written."""

import re
from collections.abc import Sequence

from ....triage.parsing.log import Log
from ....triage.reading.clean import Line

_TRAINING_PROCESS = re.compile(r"pid=|rank \d")
_MORE_OPTIONS = re.compile(r"\s*(?:[\w./-]+ )?(?:--[a-z][\w.-]+(?:[ =]|$)|\+*\w+(?:\.\w+)+=\S)")


def spoken_lines(log: Log) -> set[Line]:
    """Returns the lines that are neither echoed source nor a sample of the model's output."""
    # A shell's next line counts as more of the exception before it.
    return {*log.messages, *(line for raised in log.exceptions for line in raised.lines)}


def is_of_the_shell(line: Line) -> bool:
    """Returns False for what Ray's workers and the ranks print, since no shell is among them."""
    return not _TRAINING_PROCESS.search(line.worker or "")


def is_truncated(lines: Sequence[Line], last: int) -> bool:
    """Returns whether the command that ends in this line may have had more words."""
    if last + 1 == len(lines):  # not even a line break follows it
        return True
    following = lines[last + 1]
    is_before_a_gap = following.number == lines[last].number and not following.text
    return is_before_a_gap or _MORE_OPTIONS.match(following.text) is not None
