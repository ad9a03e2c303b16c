"""Defines a run's settings: one immutable value, of which forms and commands are views."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ...triage.core.errors import UserError
from .companion import Companion
from .console_scripts import is_python as is_python
from .console_scripts import script_interpreter
from .script_inputs import ScriptInputs
from .shell_variables import assignments

_VARIABLE = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL | re.ASCII)
_ONE_LINE_WIDTH = 80

# These enclose a part of an imported value that only running the script could give.
UNKNOWN_START, UNKNOWN_END = "⟨", "⟩"


class LogOrigin(NamedTuple):
    """Marks settings that were recovered from a log, for which no file or variable here is read."""

    adapter: str  # the id of the one that reads the command
    framework: str | None  # whose advice applies; None leaves that to the log
    values: Mapping[str, Any] = {}  # that the program printed, where they are not its defaults
    # Where the command is incomplete, only the defaults of these options are known to hold.
    confirmed: frozenset[str] | None = None


@dataclass(frozen=True)
class Settings:
    command: tuple[str, ...]  # program first
    folder: str = "."
    interpreter: str | None = None  # whose environment to activate
    env: Mapping[str, str] = field(default_factory=dict[str, str])
    gpus: tuple[int, ...] | None = None  # None leaves the choice to the environment
    pre_command: str = ""  # shell code that runs before the command, and only at launch
    script: str | None = None  # from which the command was imported
    ray_address: str | None = None  # of the dashboard of a cluster to submit it to
    runtime_env: str = ""  # for that cluster: JSON, YAML, or a file of either
    # What checks may run. Settings that may be a stranger's start with `none`.
    trusted: Literal["all", "interpreter", "none"] = "all"
    # For a clone or a sweep's member that is not launched yet: where its original writes.
    taken_outputs: tuple[str, ...] | None = None
    framework: str | None = None  # the id of the one to treat it as; None detects it
    packages: tuple[str, ...] = ()  # requirements that a launch meets with overlays
    overlays: tuple[str, ...] = ()  # the folders that they are installed in, newest first
    # How `script` was imported. It only serves patches, and does not change what runs.
    script_inputs: ScriptInputs | None = field(default=None, compare=False)
    companions: tuple[Companion, ...] = ()  # in the order in which they start
    log_origin: LogOrigin | None = field(default=None, compare=False)

    @property
    def python(self) -> str | None:
        """Returns the run's interpreter: the named one, or else that of its console script."""
        if named := self.named_python:
            return named
        if not self.command or self.pre_command.strip():  # a snippet may change the PATH
            return None
        program, search_path = self.command[0], os.environ.get("PATH")
        if self.trusted == "all":
            return script_interpreter(program, self.folder, self.env.get("PATH", search_path))
        # A stranger's settings may choose only among the programs on the user's own PATH.
        return None if os.sep in program else script_interpreter(program, os.sep, search_path)

    @property
    def named_python(self) -> str | None:
        """Returns the interpreter that was picked, or else the one that starts the command."""
        if self.interpreter:
            return self.interpreter
        return self.command[0] if self.command and is_python(self.command[0]) else None


def unknown_parts(settings: Settings) -> list[str]:
    texts = (*settings.command, *settings.env.values(), settings.folder)
    texts += tuple(text for companion in settings.companions for text in companion.texts)
    found = re.findall(f"{UNKNOWN_START}(.*?){UNKNOWN_END}", " ".join(texts), re.DOTALL)
    return list(dict.fromkeys(found))


def require_known(settings: Settings) -> None:
    if parts := unknown_parts(settings):
        raise UserError(
            f"The import could not know {', '.join(parts)}. Fill in what is marked "
            f"{UNKNOWN_START}…{UNKNOWN_END}, or run the script as it is, with bash."
        )


def to_record(settings: Settings) -> dict[str, Any]:
    unstored = {"trusted", "taken_outputs", "log_origin"}
    unstored |= {name for name in ("script_inputs", "companions") if not getattr(settings, name)}
    record = {name: value for name, value in asdict(settings).items() if name not in unstored}
    record["setup"] = record.pop("pre_command")
    return record


def from_record(stored: Mapping[str, Any]) -> Settings:
    """Raises KeyError, TypeError or ValueError for a damaged record."""
    stored = dict(stored)
    gpus, script, inputs = stored["gpus"], stored.get("script"), stored.get("script_inputs")
    return Settings(
        tuple(map(_text, stored["command"])),
        _text(stored["folder"]),
        stored["interpreter"] and _text(stored["interpreter"]),
        {name: _text(value) for name, value in dict(stored["env"]).items()},
        None if gpus is None else tuple(map(int, gpus)),
        _text(stored.get("setup", "")),
        script and _text(script),
        stored.get("ray_address") and _text(stored["ray_address"]),
        _text(stored.get("runtime_env", "")),
        framework=stored.get("framework") and _text(stored["framework"]),
        packages=tuple(map(_text, stored.get("packages", ()))),
        overlays=tuple(map(_text, stored.get("overlays", ()))),
        script_inputs=ScriptInputs.from_record(inputs) if inputs else None,
        companions=tuple(map(Companion.from_record, stored.get("companions", ()))),
    )


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(value)
    return value


def with_interpreter(settings: Settings, interpreter: str) -> Settings:
    """A command that starts with an interpreter starts with the new one."""
    command, env = settings.command, dict(settings.env)
    old_folder, new_folder = (
        path.rpartition("/")[0] for path in (settings.interpreter or "", interpreter)
    )
    if old_folder and old_folder != new_folder:  # nothing may still lead to the old environment
        if command and command[0].rpartition("/")[0] == old_folder:
            command = (command[0].rpartition("/")[2], *command[1:])
        if "PATH" in env:
            folders = (
                new_folder if item == old_folder else item for item in env["PATH"].split(":")
            )
            env["PATH"] = ":".join(filter(None, folders))
    if command and (is_python(command[0]) or settings.command[0] == settings.interpreter):
        command = (interpreter, *command[1:])
    trusted = "all" if settings.trusted == "all" else "interpreter"
    return replace(settings, interpreter=interpreter, command=command, env=env, trusted=trusted)


def container_of(command: Sequence[str]) -> str | None:
    """Returns the image, if the command runs under Apptainer."""
    is_contained = command and Path(command[0]).name in {"apptainer", "singularity"}
    images = (word for word in command if word.endswith(".sif") or "://" in word)
    return next(images, None) if is_contained else None


def is_assignment(word: str) -> bool:
    return _VARIABLE.fullmatch(word) is not None


def parse_variables(rows: Sequence[str]) -> dict[str, str]:
    variables: dict[str, str] = {}
    for row in rows:
        assignment = _VARIABLE.fullmatch(row)
        if not assignment:
            raise UserError(f"The environment takes NAME=value, and {row!r} is not that.")
        variables[assignment[1]] = assignment[2]
    return variables


def parse_gpus(text: str) -> tuple[int, ...] | None:
    if not text.strip():
        return None
    if not re.fullmatch(r"\s*[0-9]{1,4}(?:\s*,\s*[0-9]{1,4})*\s*", text):
        raise UserError(f"GPUs are numbers with commas between them, such as 0,1; not {text!r}.")
    gpus = tuple(int(part) for part in text.split(","))
    if len(set(gpus)) < len(gpus):
        raise UserError(f"{text!r} names a GPU twice.")
    return gpus


def shell_text(command: Sequence[str], env: Mapping[str, str] | None = None) -> str:
    """Formats a command to read and to paste into bash, one option per line once it gets long."""
    rows = assignments(env or {})
    for index, word in enumerate(command):
        starts_row = index == 0 or word.startswith("--") or "=" in word
        if starts_row:
            rows.append(shlex.quote(word))
        else:
            rows[-1] += f" {shlex.quote(word)}"
    one_line = " ".join(rows)
    return one_line if len(one_line) <= _ONE_LINE_WIDTH else " \\\n  ".join(rows)
