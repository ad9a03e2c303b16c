"""Tells which interpreter a console script such as `trl` or `torchrun` runs in, by reading it."""

import os
import re
import shlex
import shutil
from contextlib import suppress
from pathlib import Path

_PYTHON = re.compile(r"(?:python|pypy)[\d.]*t?")
# Installers write this for an interpreter whose path is long or has a space.
_EXEC_LINE = re.compile(r"'''exec' (.+) \"\$0\" \"\$@\"")
# uv's relocatable environments name the interpreter that is beside the script.
_BESIDE_SCRIPT = re.compile(r"\"\$\(dirname .*\)\"/'(.+)'")
# These are Python programs themselves, but run their command in another environment.
_ENVIRONMENT_MANAGERS = frozenset(
    {"conda", "mamba", "poetry", "pdm", "hatch", "pipenv", "pipx", "tox", "nox", "ray"}
)
_HEAD_BYTES = 4096


def is_python(program: str) -> bool:
    return _PYTHON.fullmatch(Path(program).name) is not None


def script_interpreter(program: str, folder: str, search_path: str | None) -> str | None:
    """Returns the interpreter that starts the program, or None if it is not a Python script."""
    if Path(program).name in _ENVIRONMENT_MANAGERS:
        return None
    with suppress(OSError, ValueError):
        located = str(Path(folder, program).absolute()) if os.sep in program else program
        if script := shutil.which(located, path=search_path):
            named = _named_in(Path(script).absolute())
            is_located = named and (os.sep not in named or Path(named).is_absolute())
            if named and is_located and is_python(named):
                return shutil.which(named, path=search_path)
    return None


def _named_in(script: Path) -> str | None:
    """Returns the program that the script's first lines hand it to."""
    if not script.is_file():  # a pipe would block
        return None
    with script.open("rb") as file:
        first, _, rest = os.fsdecode(file.read(_HEAD_BYTES)).partition("\n")
    if not first.startswith("#!") or not (words := first[2:].split()):
        return None
    if exec_line := _EXEC_LINE.match(rest):
        if beside := _BESIDE_SCRIPT.fullmatch(exec_line[1]):
            return str(script.resolve().with_name(beside[1]))
        return next(iter(shlex.split(exec_line[1])), None)
    if script.parent.name == "shims":  # pyenv and asdf choose one version for all their shims
        return str(script.with_name("python"))
    if Path(words[0]).name == "env":
        return next((word for word in words[1:] if word[0] != "-" and "=" not in word), None)
    return words[0]
