"""Lists the commands of a script that may be the training, and ranks them."""

import os
import re
import shlex
from collections import Counter
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from ..frameworks import framework_of
from ..settings import Settings
from ..settings.ray_submit import submit_in
from ..settings.secret_placeholders import without_secrets
from .background_servers import is_server
from .imported import Choice
from .trace import Call, Trace

_TRAINERS = re.compile(
    r"torchrun|accelerate|deepspeed|megatron|swift|llamafactory-cli|srun|mpirun|uv|python[\d.]*"
)
_CHORES = re.compile(
    r"mkdir|rm|cp|mv|ln|ls|cat|tee|touch|chmod|sleep|date|ulimit|trap|pip3?|git|ray"
)
_MINDS_A_SERVER = re.compile(r"curl|wget|nc|grep|tail|ps|pgrep|p?kill|killall|nvidia-smi")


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
    def program(self) -> str:
        return Path(self.calls[0].command[0]).name

    @property
    def rank(self) -> tuple[bool, Likelihood, bool, int]:
        """Ranks highest the first command of a known framework, or else the longest likely one."""
        call = self.calls[0]
        length = 0 if self.likelihood == Likelihood.FRAMEWORK else len(call.command)
        return not is_server(call), self.likelihood, not call.doubts, length


def candidates(trace: Trace) -> list[Candidate]:
    """Returns the likely commands in the script's order, or failing these the other ones."""
    rounds: dict[tuple[int, ...], dict[object, Call]] = {}
    for call in trace.calls:
        rounds.setdefault(call.site, {}).setdefault(call.identity, call)
    found = [_candidate(tuple(calls.values())) for calls in rounds.values()]
    likely = [item for item in found if item.likelihood >= Likelihood.PYTHON]
    if not all(is_server(item.calls[0]) for item in likely):
        return likely
    others = [item for item in found if item.likelihood == Likelihood.OTHER]
    if likely:  # these are servers, so the training is a program of another kind
        others = [item for item in others if not _MINDS_A_SERVER.fullmatch(item.program)]
    if likely or others:
        return sorted([*likely, *others], key=lambda item: item.calls[0].order)
    # A script with nothing but chores can still be started as it is.
    return [Candidate((call,), Likelihood.OTHER) for call in trace.followed[:1]]


def _candidate(calls: tuple[Call, ...]) -> Candidate:
    """A job for a cluster goes before a script that only prepares it here."""
    least = Likelihood.LAUNCHER if submit_in(calls[0].command) else Likelihood.CHORE
    return Candidate(calls, max(likelihood_of(calls[0]), least))


def likelihood_of(call: Call) -> Likelihood:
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


def as_choices(found: list[Candidate]) -> tuple[Choice, ...]:
    """Labels each by its start, and by the words and variables that others with it lack."""
    parts = list(map(_parts, (item.calls[0] for item in found)))
    alike = Counter(start for start, _ in parts)
    seen = Counter((start, part) for start, rest in parts for part in set(rest))
    choices: list[Choice] = []
    for candidate, (start, rest) in zip(found, parts, strict=True):
        call = candidate.calls[0]
        own = [part for part in rest if seen[start, part] < alike[start]]
        label = " ".join([shlex.join(start), *(["…"] if call.command[3:] or own else []), *own])
        choices.append(Choice(call.place, call.command, len(candidate.calls), label))
    return tuple(choices)


def _parts(call: Call) -> tuple[tuple[str, ...], list[str]]:
    """A secret is taken out here, since nothing could tell it once its flag is left out."""
    changed = {name: text for name, text in call.env.items() if os.environ.get(name) != text}
    shown = without_secrets(Settings(call.command, env=changed))
    variables = (f"{name}={text}" for name, text in sorted(shown.env.items()))
    return shown.command[:3], [*shown.command[3:], *variables]
