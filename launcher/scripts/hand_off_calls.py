"""Finds where a command, or a script that it runs as it is, hands its work off."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tree_sitter import Node

from ...triage.core.errors import UserError
from ..host.hand_offs import BACKGROUND, HandOff, Receiver, hand_off_in
from ..settings import Settings
from ..settings.containers import container_in
from ..settings.script_inputs import ScriptInputs
from .choices import Likelihood, likelihood_of
from .grammar import text_of, words_of
from .importer import trace_of
from .trace import Call, Trace

_WAIT = re.compile(r"(?m)(?:^|[;&|({!]|\b(?:do|then|if) )[ \t]*wait\b")
_BRANCHES = {"if_statement", "case_statement", "function_definition"}


class Found(NamedTuple):
    hand_off: HandOff
    command: tuple[str, ...]
    place: str  # a line of a script, or nothing
    is_the_work: bool  # otherwise it may start a server, or may not be reached


def script_calls(settings: Settings) -> Trace:
    """Returns what the command starts, through any shell scripts, without running it."""
    inputs = replace(ScriptInputs.of_finished(settings.folder), variables=settings.env)
    try:
        return trace_of(shlex.join(settings.command), inputs)
    except UserError:  # it is past the import's limits
        return Trace()


def hand_offs_of(settings: Settings) -> list[Found]:
    trace, found = script_calls(settings), list[Found]()
    texts = (*settings.command, *(text for text, _ in trace.texts.values()))
    waits = any(map(_WAIT.search, texts))  # a builtin, which is not among the calls
    for at, call in enumerate(trace.calls):
        later = trace.calls[at + 1 :]
        hand_off = hand_off_in(call.command, call.folder)
        if hand_off := hand_off or (None if waits else _left_running(call, later)):
            is_the_work = _is_the_work(hand_off.receiver, not call.doubts, trace.calls, later)
            place = call.place if " of " in call.place else ""
            found.append(Found(hand_off, call.command, place, is_the_work))
    for path, (_, root) in trace.texts.items():
        found += _captured(root, path, settings.folder, trace.calls)
    return found


def _left_running(call: Call, later: Sequence[Call]) -> HandOff | None:
    is_ended = any(other.command[0] in {"fg", "kill"} for other in later)
    is_left = call.is_in_background and not is_ended
    return HandOff(BACKGROUND) if is_left and _is_program(call, Likelihood.PYTHON) else None


def _is_the_work(
    receiver: Receiver, is_reached: bool, calls: Sequence[Call], later: Sequence[Call]
) -> bool:
    if receiver.takes_jobs and is_reached:
        return True
    is_followed = any(_works_here(call, Likelihood.PYTHON) for call in later)
    return not is_followed and not any(_works_here(call, Likelihood.LAUNCHER) for call in calls)


def _is_program(call: Call, least: Likelihood) -> bool:
    return likelihood_of(call) >= least or container_in(call.command) is not None


def _works_here(call: Call, least: Likelihood) -> bool:
    is_away = call.is_in_background or hand_off_in(call.command, call.folder)
    return not is_away and _is_program(call, least)


def _captured(root: Node, path: Path, folder: str, calls: Sequence[Call]) -> Iterator[Found]:
    """Yields those in `id=$(sbatch …)`, which neither an import nor the log shows."""
    waiting = [(root, False, True)]
    while waiting:
        node, is_captured, is_reached = waiting.pop()
        is_captured |= node.type == "command_substitution"
        is_reached &= node.type not in _BRANCHES
        waiting += [(child, is_captured, is_reached) for child in reversed(node.named_children)]
        command = tuple(words_of(text_of(node))) if is_captured and node.type == "command" else ()
        if hand_off := hand_off_in(command, folder):
            place = f"{node.start_point.row + 1} of {path.name}"
            is_the_work = _is_the_work(hand_off.receiver, is_reached, calls, calls)
            yield Found(hand_off, command, place, is_the_work)
