"""Describes a place where a log shows a command, and tells which commands may be a training."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from pathlib import PurePosixPath

from ...frameworks import frameworks
from ...frameworks.base import Command, Framework
from ...settings import UNKNOWN_END, UNKNOWN_START, is_assignment
from ...settings.launchers import Started, started

HYDRA = "hydra"
SCRIPT = f"{UNKNOWN_START}the script{UNKNOWN_END}.py"
LAUNCHER_OPTIONS = f"{UNKNOWN_START}launcher options{UNKNOWN_END}"

# These only decide how the rest of their words is attached to the terminal.
_DROPPED = {"nohup", "exec", "time", "setsid", "env", "command"}
_WRAPPERS = {
    *("srun", "mpirun", "mpiexec", "uv", "conda", "poetry", "pixi", "ray", "sudo", "timeout"),
    *("nice", "numactl", "taskset", "stdbuf", "apptainer", "singularity", "docker"),
}
_TOOL = re.compile(
    r"pip|venv|ensurepip|pytest|setup\.py|wandb|tensorboard.*|http\.server|.*collect_env(?:\.py)?"
    r"|(?:vllm|sglang|ray|huggingface_hub|spacy|nltk)\.[\w.]+"
)
_MOST_WRAPPING_WORDS = 60


class Form(IntEnum):
    """Says how a command was printed. A higher one is nearer to what the user ran."""

    REPORTED = 0  # by a launcher, once it had failed
    ANNOUNCED = 1  # by a launcher, before it started
    TYPED = 2
    TRACED = 3


@dataclass(frozen=True)
class Sighting:
    line: int
    form: Form
    command: Command
    env: Mapping[str, str] = field(default_factory=dict[str, str])
    folder: str = ""
    adapter: str | None = None  # where the way in which it was printed shows that

    @cached_property
    def program(self) -> str:
        """Returns a name that is equal for all the ways in which one run's command is printed."""
        if found := started_in(self.command):
            return PurePosixPath(found.program).name
        adapter = adapter_named_by(self.command)
        return adapter.id if adapter else ""


def adapter_named_by(command: Command) -> Framework | None:
    return next((item for item in frameworks().values() if item.is_named_by(command)), None)


def started_in(command: Command) -> Started | None:
    """Returns how a Python program is started, also behind a wrapper such as `srun`."""
    is_wrapped = bool(command) and PurePosixPath(command[0]).name in _WRAPPERS
    for at in range(min(len(command), _MOST_WRAPPING_WORDS) if is_wrapped else 1):
        if found := started(command[at:]):
            return found._replace(options_start=at + found.options_start)
    return None


def may_train(command: Command) -> bool:
    """Returns whether it starts a framework or a Python program, and does not only name one."""
    if found := started_in(command):
        return not _TOOL.fullmatch(found.program)
    adapter = adapter_named_by(command)
    if not adapter:
        return False
    is_wrapped = PurePosixPath(command[0]).name in _WRAPPERS
    return is_wrapped or adapter.is_named_by(command[: len(adapter.start)])


def without_lead_in(words: Command) -> tuple[dict[str, str], Command]:
    """Returns the variables that stand before a command, and the command without `nohup`."""
    env: dict[str, str] = {}
    for at, word in enumerate(words):
        if is_assignment(word):
            name, _, env[name] = word.partition("=")
        elif word not in _DROPPED:
            return env, words[at:]
    return env, ()


def options_of(command: Command) -> Command:
    """Returns the words that the program itself gets."""
    if found := started_in(command):
        return command[found.options_start :]
    adapter = adapter_named_by(command)
    return command[adapter.options_start(command) :] if adapter else ()
