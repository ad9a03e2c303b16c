"""Picks the lines of a log that a shell or a launcher may have written."""

import re
from collections.abc import Sequence
from itertools import pairwise

from ....triage.parsing.log import Log
from ....triage.reading.clean import Line

LONGEST_COMMAND = 20_000

_SORT_LENGTH = 12
_TRAINING_PROCESS = re.compile(r"pid=|rank \d")
_MORE_OPTIONS = re.compile(r"\s*(?:[\w./-]+ )?(?:--[a-z][\w.-]+(?:[ =]|$)|\+*\w+(?:\.\w+)+=\S)")


def spoken_lines(log: Log) -> set[Line]:
    """Returns the lines that are neither echoed source nor a sample of the model's output."""
    # A shell's next line counts as more of the exception before it.
    lines = (*log.messages, *(line for raised in log.exceptions for line in raised.lines))
    return {line for line in lines if len(line.text) <= LONGEST_COMMAND}


def is_of_the_shell(line: Line) -> bool:
    """Returns False for what Ray's workers and the ranks print, since no shell is among them."""
    return not _TRAINING_PROCESS.search(line.worker or "")


def is_truncated(lines: Sequence[Line], last: int) -> bool:
    """Returns whether the command that ends in this line may end elsewhere."""
    if last + 1 == len(lines):  # not even a line break follows it
        return True
    following = lines[last + 1]
    is_before_a_gap = following.number == lines[last].number and not following.text
    if is_before_a_gap or _MORE_OPTIONS.match(following.text):
        return True
    return following.number == lines[last].number + 2 and not _is_wrapped(lines)


def _is_wrapped(lines: Sequence[Line]) -> bool:
    """Returns whether lines of several sorts were joined.

    A command is often a log's longest line, and can then be joined with the next one by mistake.
    """
    joined = (line for line, following in pairwise(lines) if following.number > line.number + 1)
    return len({line.text[:_SORT_LENGTH] for line in joined}) > 1
