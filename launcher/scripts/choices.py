"""Lists the commands of a script that may be the training, and ranks them."""

import re
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from ..frameworks import framework_of
from ..settings import Settings
from .trace import Call, Trace

_TRAINERS = re.compile(
    r"torchrun|accelerate|deepspeed|megatron|swift|llamafactory-cli|srun|mpirun|uv|python[\d.]*"
)
_CHORES = re.compile(
    r"mkdir|rm|cp|mv|ln|ls|cat|tee|touch|chmod|sleep|date|ulimit|trap|pip3?|git|ray"
)


class Likelihood(IntEnum):
    """Says how likely a command is to be the training."""

    CHORE = -1
    OTHER = 0
    PYTHON = 1
    LAUNCHER = 2
    FRAMEWORK = 3


class Candidate(NamedTuple):
    """Holds one command of the script, with a call for each different round of its loops."""

    calls: tuple[Call, ...]
    likelihood: Likelihood

    @property
    def rank(self) -> tuple[Likelihood, bool, int]:
        """Ranks highest the first command of a known framework, or else the longest likely one."""
        call = self.calls[0]
        length = 0 if self.likelihood == Likelihood.FRAMEWORK else len(call.command)
        return self.likelihood, not call.doubts, length


def candidates(trace: Trace) -> list[Candidate]:
    """Returns the likely commands in the script's order, or failing these the other ones."""
    rounds: dict[tuple[int, ...], dict[object, Call]] = {}
    for call in trace.calls:
        meaning = call.command, call.folder, frozenset(call.env.items())
        rounds.setdefault(call.site, {}).setdefault(meaning, call)
    found = [
        Candidate(tuple(calls.values()), _likelihood(next(iter(calls.values()))))
        for calls in rounds.values()
    ]
    for least in (Likelihood.PYTHON, Likelihood.OTHER):
        if likely := [item for item in found if item.likelihood >= least]:
            return likely
    # A script with nothing but chores can still be started as it is.
    return [Candidate((call,), Likelihood.OTHER) for call in trace.followed[:1]]


def _likelihood(call: Call) -> Likelihood:
    command = call.command
    program = Path(command[0]).name
    if call.changes_environment:
        return Likelihood.CHORE
    if framework_of(Settings(command, call.folder)).id not in {"script", "command"}:
        return Likelihood.FRAMEWORK
    if _TRAINERS.fullmatch(program) and "-c" not in command[:2] and "pip" not in command[:3]:
        return Likelihood.PYTHON if program.startswith("python") else Likelihood.LAUNCHER
    is_chore = _CHORES.fullmatch(program) and "submit" not in command
    return Likelihood.CHORE if is_chore else Likelihood.OTHER
