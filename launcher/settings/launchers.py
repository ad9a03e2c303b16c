"""Reads and edits the part of a command that starts a Python program, whatever that program is."""

import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from . import is_python
from .containers import Container, container_in
from .syntax import Flags

Command = tuple[str, ...]

# Before a flag's name, this makes it the launcher's own, as in `launcher:mixed_precision`.
FLAG_PREFIX = "launcher:"
_SCRIPT = re.compile(r"(?!-).*\.py")
_MODULE_FLAGS = {"-m", "--module"}


class Launcher(NamedTuple):
    start: Command
    package: str | None = None
    modules: tuple[str, ...] = ()  # by which `python -m` starts it
    process_flag: str | None = None
    port_flag: str | None = None
    module_flag: str = "-m"


LAUNCHERS = {
    "python": Launcher(("python3",)),
    "torchrun": Launcher(
        ("torchrun",),
        "torch",
        ("torch.distributed.run", "torch.distributed.launch"),
        "nproc_per_node",
        "master_port",
    ),
    "accelerate": Launcher(
        ("accelerate", "launch"),
        "accelerate",
        ("accelerate.commands.launch", "accelerate.commands.accelerate_cli"),
        "num_processes",
        "main_process_port",
    ),
    "deepspeed": Launcher(
        ("deepspeed",),
        "deepspeed",
        ("deepspeed.launcher.runner",),
        "num_gpus",
        "master_port",
        "--module",
    ),
}
_BY_MODULE = {module: name for name, item in LAUNCHERS.items() for module in item.modules}


class Started(NamedTuple):
    """Holds a command, split where the launcher's words end and the program's begin."""

    launcher: str
    words: Command  # the launcher's, without the flag that says that a module follows
    program: str  # a script's path, or a module's name
    options_start: int
    container: Container | None = None  # that it runs in, whose words come first

    def source(self, folder: str) -> Path:
        """Returns the program's file. A module is looked for in the working folder only."""
        is_script = _SCRIPT.fullmatch(self.program)
        name = self.program if is_script else f"{self.program.replace('.', '/')}.py"
        if self.container:
            return self.container.host_path(name, folder)
        return Path(folder, name).absolute()


@lru_cache(maxsize=64)
def started(command: Command) -> Started | None:
    """Returns how the command starts a Python program, or None if it does not."""
    if container := container_in(command):
        inner = started(command[container.start :])
        return inner and inner._replace(
            options_start=container.start + inner.options_start, container=container
        )
    if not (launcher := _launcher(command)):
        return None
    expects_module = False
    for at, word in enumerate(command[1:], 1):
        if word == "-c":
            return None
        is_launchers = word in _BY_MODULE
        is_module = expects_module and not word.startswith("-") and not is_launchers
        if is_module or _SCRIPT.fullmatch(word):
            return Started(launcher, command[: at - expects_module], word, at + 1)
        expects_module = word in _MODULE_FLAGS
    return None


def _launcher(command: Command) -> str | None:
    program = Path(command[0]).name if command else ""
    if is_python(program):
        module = next((word for word in command[1:4] if word in _BY_MODULE), "")
        return _BY_MODULE.get(module, "python")
    program = program.removesuffix("-launch")
    return program if program in LAUNCHERS else None


def launcher_values(found: Started) -> dict[str, str]:
    """Returns the values of the fields in resources/launchers.toml, and the launcher's flags."""
    values = {"launcher": found.launcher, "script": found.program}
    fields = _field_names(LAUNCHERS[found.launcher])
    for item in Flags().split(found.words) if fields else ():
        if item.name and item.value is not None:
            flag = item.name.replace("-", "_")
            values[fields.get(flag, FLAG_PREFIX + flag)] = item.value
    return values


def with_launcher_values(command: Command, changes: Mapping[str, str | None]) -> Command:
    """Returns the command with these of the values that `launcher_values` gives changed."""
    if not (found := started(command)):
        return command
    words, name = found.words, changes.get("launcher") or found.launcher
    launcher = LAUNCHERS.get(name, LAUNCHERS[found.launcher])
    fields = _field_names(launcher)
    if launcher is not LAUNCHERS[found.launcher]:
        old = launcher_values(found)
        words, changes = (
            launcher.start,
            {**{key: old.get(key) for key in fields.values()}, **changes},
        )
    flags = {flag: changes[field] for flag, field in fields.items() if field in changes}
    for key, text in changes.items():
        if key.startswith(FLAG_PREFIX):
            flags[key.removeprefix(FLAG_PREFIX)] = text
    program = changes.get("script") or found.program
    module_flag = () if _SCRIPT.fullmatch(program) else (launcher.module_flag,)
    before = command[: found.container.start if found.container else 0]
    head = (*before, *Flags().write(words, flags), *module_flag, program)
    return (*head, *command[found.options_start :])


def _field_names(launcher: Launcher) -> dict[str, str]:
    """Returns the field that each of the launcher's main flags stands for."""
    pairs = ((launcher.process_flag, "processes"), (launcher.port_flag, "rendezvous_port"))
    return {flag: field for flag, field in pairs if flag}
