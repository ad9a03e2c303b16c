"""Reads the commands that a shell prints under `set -x`."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from ....triage.reading.clean import Line
from ...frameworks.base import Command
from ...settings import is_assignment
from .launchers import unquoted_command
from .own_lines import LONGEST_COMMAND, is_of_the_shell, is_truncated
from .shell_history import ShellHistory
from .sightings import Form, Sighting, may_train, without_lead_in
from .words import has_open_quote, traced_words, with_omissions_marked

# The second form is zsh's, which names the script and the line.
_TRACED = re.compile(r"(\++)(?: |[^\s>]{1,200}:\d+> )(\S.*)")
_MATTERS = re.compile(
    r"(?:export|declare|unset|cd|pushd|popd|source|\.)(?: |$)|\w+="
    r"|.*?(?:python|torchrun|deepspeed|accelerate|swift|llamafactory|lmf|trl)"
)
_ACTIVATION = re.compile(r"activate|conda|mamba|bashrc|profile|/init/")
_TRACED_TEE = re.compile(r"\++ tee ")
_MOST_QUOTED_LINES = 200


class _Traced(NamedTuple):
    line: int
    depth: int  # it rises in a sourced file and in `$(…)`
    words: Command


def traced_commands(lines: Sequence[Line], spoken: Collection[Line]) -> Iterator[Sighting]:
    traced = list(_traced(lines, spoken))
    trainings = [item for item in traced if may_train(without_lead_in(item.words)[1])]
    if not trainings:
        return
    # A deeper one only computes a value for the script, as in `port=$(python free_port.py)`.
    depth = min(item.depth for item in trainings)
    history, assignments = ShellHistory(), list[str]()
    for item in _of_the_script(traced, depth):
        if len(item.words) == 1 and is_assignment(item.words[0]):
            history.take(item.words, item.line, Form.TRACED)
            assignments.append(item.words[0])
        elif item.words[:1] != ("tee",):  # the parts of a pipeline are traced in any order
            words = (*_own_variables(assignments, item.words), *item.words)
            assignments = []
            if (sighting := history.take(words, item.line, Form.TRACED)) and item.depth == depth:
                yield sighting


def _traced(lines: Sequence[Line], spoken: Collection[Line]) -> Iterator[_Traced]:
    for at, line in enumerate(lines):
        found = _TRACED.fullmatch(line.text)
        if not found or line not in spoken or not is_of_the_shell(line):
            continue
        words = _words(found[2], lines, at) if _MATTERS.match(found[2]) else ("",)
        yield _Traced(line.number, len(found[1]), words)


def _words(text: str, lines: Sequence[Line], at: int) -> Command:
    last, continued = at, text
    while has_open_quote(continued) and last + 1 < min(len(lines), at + _MOST_QUOTED_LINES):
        last += 1
        # Bash writes a trace line by line, so that of a pipeline's `tee` can land inside a word.
        if not _TRACED_TEE.match(lines[last].text):
            continued += f"\n{lines[last].text}"
        if len(continued) > LONGEST_COMMAND:
            break
    is_closed = len(continued) <= LONGEST_COMMAND and not has_open_quote(continued)
    if not (words := traced_words(continued) if is_closed else None):
        last, words = at, traced_words(text) or unquoted_command(text)
    if not may_train(without_lead_in(words)[1]):
        return words
    return with_omissions_marked(words, is_truncated=is_truncated(lines, last))


def _of_the_script(traced: Sequence[_Traced], depth: int) -> Iterator[_Traced]:
    """Leaves out what subshells and the activation of an environment do."""
    deepest = depth
    for item in traced:
        if item.depth <= deepest:
            is_sourced = item.words[0] in {"source", "."}
            is_followed = is_sourced and not _ACTIVATION.search(" ".join(item.words))
            deepest = max(depth, item.depth + is_followed)
            yield item


def _own_variables(assignments: Sequence[str], words: Command) -> list[str]:
    """Returns the assignments that may have stood before the command, on its own line.

    The trace does not tell them from the script's variables, which are mostly in lower case or
    hold a path for one of the arguments.
    """
    own: list[str] = []
    for assignment in reversed(assignments):
        name, _, value = assignment.partition("=")
        if not name.isupper():
            break
        if "/" not in value or not any(value in word for word in words):
            own.insert(0, assignment)
    return own
