"""Maps `conda activate NAME` and its like to the folder of an environment, by looking at files."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..host.environment import conda_variables
from ..host.interpreters import conda_environment, has_python, named_environment
from ..host.small_files import exists
from ..settings import Settings, is_python
from .shell_state import State
from .trace import Call

_CONDAS = {"conda", "mamba", "micromamba"}
_CONDA_HOOK = re.compile(r"(.*)/etc/profile\.d/(?:conda|mamba|micromamba)\.sh")
_SHELL_HOOK = re.compile(
    r"(?:conda|mamba) shell[. ]|pyenv (?:virtualenv-)?init"
    r"|/(?:\.bashrc|\.bash_profile|\.profile|virtualenvwrapper\.sh)$"
)
_CONDA_ROOT = "conda root"  # no script can name this variable


def is_hook(command: Sequence[str]) -> bool:
    """Returns whether a command is one of those that make `conda activate` work in a script."""
    rest = " ".join(command[1:])
    is_loading = command[0] in {"source", ".", "eval"}
    return is_loading and bool(_SHELL_HOOK.search(rest) or _CONDA_HOOK.fullmatch(rest))


def note_hook(command: Sequence[str], state: State) -> None:
    """Remembers which installation of conda a script loads, since each has its own names."""
    if found := _CONDA_HOOK.fullmatch(command[-1]):
        state.set(_CONDA_ROOT, str(Path(state.folder, found[1])))


def is_activation(command: Sequence[str]) -> bool:
    match command:
        case ["source" | ".", script, *_]:
            return script == "activate" or script.endswith("/bin/activate")
        case [program, "activate", *_]:
            return Path(program).name in {*_CONDAS, "pyenv"}
        case _:
            return command[0] == "workon" or list(command[:2]) == ["pyenv", "shell"]


def is_deactivation(command: Sequence[str]) -> bool:
    is_by_program = command[0] in {*_CONDAS, "source", "pyenv"}
    return command[0] == "deactivate" or (is_by_program and list(command[1:]) == ["deactivate"])


def activated_folder(command: Sequence[str], state: State) -> Path | None:
    """Returns the environment that an activation names, if this machine has it."""
    names = [word for word in command[2:] if not word.startswith("-")]
    if command[0] == "workon":
        home = state.get("WORKON_HOME") or "~/.virtualenvs"
        return named_environment(command[-1], home)
    if command[0] == "pyenv":
        return named_environment(command[-1], f"{state.get('PYENV_ROOT') or '~/.pyenv'}/versions")
    if command[0] in {"source", "."} and "/" in command[1]:
        root = Path(os.path.normpath(Path(state.folder, command[1]))).parent.parent
        if not names or not exists(root / "conda-meta"):
            return root if has_python(root) else None
        state.set(_CONDA_ROOT, str(root))
    return _conda_folder(names[0] if names else "base", state)


def _conda_folder(name: str, state: State) -> Path | None:
    if "/" not in name:
        return conda_environment(name, state.environment(), state.get(_CONDA_ROOT))
    folder = Path(os.path.normpath(Path(state.folder, name)))
    return folder if has_python(folder) else None


def without_conda_run(call: Call, state: State) -> Call:
    """Turns `conda run -n NAME COMMAND` into the command, if this machine has that environment."""
    texts = [" ".join(word.values) for word in call.words]
    if texts[1:2] != ["run"] or Path(texts[0]).name not in _CONDAS:
        return call
    at, name = 2, None
    while at < len(texts) - 1 and texts[at].startswith("-"):
        if texts[at] in {"-n", "--name", "-p", "--prefix"}:
            at, name = at + 1, texts[at + 1]
        elif texts[at] not in {"--no-capture-output", "--live-stream"}:
            return call
        at += 1
    if not name or not call.words[at:] or not (folder := _conda_folder(name, state)):
        return call
    return replace(call, words=call.words[at:], environment=str(folder))


def activate(folder: Path, state: State) -> None:
    state.environments += (str(folder),)
    state.set("PATH", f"{folder}/bin:{state.get('PATH')}")
    for name, text in _variables(folder).items():
        state.set(name, text)
        state.exported.add(name)


def deactivate(state: State) -> None:
    *outer, folder = state.environments
    state.environments = tuple(outer)
    state.set("PATH", (state.get("PATH") or "").replace(f"{folder}/bin:", "", 1))
    before = {**os.environ, **(_variables(Path(outer[-1])) if outer else {})}
    for name in _variables(Path(folder)):
        state.put(name, {"0": before[name]} if name in before else {})


def _variables(folder: Path) -> dict[str, str]:
    if exists(folder / "conda-meta"):
        own = {"CONDA_PREFIX": str(folder), "CONDA_DEFAULT_ENV": folder.name}
        return conda_variables(folder) | own
    return {"VIRTUAL_ENV": str(folder)}


def with_environment(settings: Settings, environment: str) -> Settings:
    """Names the environment's interpreter, which the settings still do not trust.

    A launch activates that, so the variables that activating sets are left out.
    """
    folder, (program, *rest) = Path(environment), settings.command
    if is_python(program) and "/" in program:
        return settings
    implied = _variables(folder) | {"PATH": f"{folder}/bin:{os.environ.get('PATH')}"}
    env = {name: text for name, text in settings.env.items() if implied.get(name) != text}
    # Untrusted settings would have the checks look for the program on the user's own PATH.
    if "/" not in program and exists(folder / "bin" / program):
        program = str(folder / "bin" / program)
    return replace(
        settings, command=(program, *rest), interpreter=str(folder / "bin/python"), env=env
    )
