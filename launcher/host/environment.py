"""Builds the environment that a run or a probe gets."""

import json
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from ...triage.core.errors import UserError
from ..settings import Settings
from ..settings.variables import implied, prepended
from .app_log import logger
from .small_files import exists, read_small

_ACTIVATION_SECONDS = 30
_ACTIVATION_KEPT_SECONDS = 600
_CONDA_UNSET = "***unset***"
_RUN_ACTIVATION_SCRIPTS = 'for script in "$@"; do . "$script" >&2; done; exec env -0'
# `module` and `conda activate` are shell functions, which only an interactive shell has by itself.
_WITH_PRE_COMMAND = """
type module &>/dev/null || for script in /etc/profile.d/{modules,*lmod}.sh; do
    [ ! -r "$script" ] || . "$script"
done
conda() { unset -f conda; eval "$("${CONDA_EXE:-conda}" shell.bash hook)"; conda "$@"; }
trainmedic_command=("$@")
set --
trap 'kill $(jobs -p) 2>/dev/null || :' EXIT
set -e
SNIPPET
[ -n "$(jobs -p)" ] || exec "${trainmedic_command[@]}"
"${trainmedic_command[@]}"
"""
_DEFAULTS = {
    "PYTHONUNBUFFERED": "1",  # or lines arrive only at exit
    "HYDRA_FULL_ERROR": "1",  # or Hydra hides why a class of the config could not be built
    "RAY_DEDUP_LOGS": "0",  # or Ray drops metric lines as repeats
    "RAY_ADDRESS": "local",  # or the run joins whichever Ray was last started here
    "CUDA_DEVICE_ORDER": "PCI_BUS_ID",  # so that CUDA numbers the GPUs as nvidia-smi does
}


def require_startable(settings: Settings) -> Path:
    """Returns the program to run, or raises a UserError that says what is missing."""
    if not settings.command or not settings.command[0]:
        raise UserError("There is no command to run.")
    texts = (*settings.command, settings.folder, *settings.env.values(), settings.python or "")
    texts += (settings.pre_command,)
    if any("\0" in text for text in texts):
        raise UserError("The settings hold a NUL character, which no program can be given.")
    if not settings.folder or not os.path.isdir(settings.folder):  # noqa: PTH112 (never raises)
        raise UserError(f"The folder {settings.folder or '(empty)'} does not exist.")
    if settings.pre_command.strip():  # it may put the program on the PATH
        return _find("bash", "program", settings.folder, None)
    search_path = activated(for_probes(settings)).get("PATH")
    return _find(settings.command[0], "program", settings.folder, search_path)


def for_probes(settings: Settings) -> Settings:
    """Keeps, of untrusted settings, only an interpreter that the user picked or has on PATH."""
    if settings.trusted == "all":
        return settings
    is_on_path = os.sep not in (settings.named_python or "")
    return Settings(
        (), os.sep, settings.python if is_on_path or settings.trusted != "none" else None
    )


def launched_command(settings: Settings) -> tuple[str, ...]:
    """Returns the command itself, or a bash that runs the set-up snippet first."""
    if not settings.pre_command.strip():
        return settings.command
    return (
        "bash",
        "-c",
        _WITH_PRE_COMMAND.replace("SNIPPET", settings.pre_command),
        "bash",
        *settings.command,
    )


def activated(settings: Settings) -> dict[str, str]:
    """Returns this process's environment with the interpreter's activated, then the user's
    variables, then the overlays.
    """
    env = dict(os.environ)
    python = settings.named_python  # a console script runs as it would in the user's shell
    is_left_to_pre_command = settings.pre_command.strip() and os.sep not in (python or "")
    if python and not is_left_to_pre_command:
        env = _activate(find_program(python, "interpreter", settings), env)
    env = {**env, **settings.env}
    if settings.overlays:
        programs = [f"{folder}/bin" for folder in settings.overlays]
        env["PATH"] = prepended(programs, env.get("PATH", os.defpath))
        env["PYTHONPATH"] = prepended(settings.overlays, env.get("PYTHONPATH"))
    return env


def additions(
    settings: Settings,
    ray_folder: str,
    port: str,
    inherited: Mapping[str, str] = os.environ,
    *,
    names_a_cluster: bool = False,
) -> dict[str, str]:
    """Returns what Trainmedic sets for a run.

    What the user has set, here or in `inherited`, stays.
    """
    users = {**inherited, **settings.env}
    added = {**_DEFAULTS, "RAY_TMPDIR": ray_folder, "MASTER_PORT": port}
    if any("torchrun" in word or "torch.distributed" in word for word in settings.command):
        added["PET_MASTER_PORT"] = users.get("MASTER_PORT", port)  # the name that torchrun reads
    if users.get("RAY_ADDRESS", "auto" if names_a_cluster else "local") != "local":
        # The variable would beat the run's own address, and `auto` looks in the usual folder.
        del added["RAY_ADDRESS"], added["RAY_TMPDIR"]
    unset = {name: value for name, value in added.items() if name not in users}
    return unset | implied(settings, inherited)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def find_program(program: str, noun: str, settings: Settings) -> Path:
    search_path = settings.env.get("PATH", os.environ.get("PATH"))
    return _find(program, noun, settings.folder, search_path)


def _find(program: str, noun: str, folder: str, search_path: str | None) -> Path:
    # Links stay unresolved: a virtual environment's python is a link to the system's.
    if os.sep not in program:
        if found := shutil.which(program, path=search_path):
            return Path(found).absolute()
        raise UserError(f"The {noun} {program} is not on the PATH.")
    path = Path(folder, program).absolute()
    if not exists(path):
        raise UserError(f"The {noun} {path} does not exist.")
    if path.is_dir() or not os.access(path, os.X_OK):
        raise UserError(f"The {noun} {path} is not an executable file.")
    return path


def _activate(python: Path, inherited: Mapping[str, str]) -> dict[str, str]:
    prefix = python.parent.parent
    env = dict(inherited)
    other = env.pop("VIRTUAL_ENV", None)
    leaving = {str(python.parent), str(Path(other, "bin")) if other else None}
    rest = [
        entry for entry in env.get("PATH", os.defpath).split(os.pathsep) if entry not in leaving
    ]
    env["PATH"] = os.pathsep.join([str(python.parent), *rest])
    if (prefix / "pyvenv.cfg").is_file():
        env["VIRTUAL_ENV"] = str(prefix)
        env.pop("PYTHONHOME", None)
    elif (prefix / "conda-meta").is_dir() and env.get("CONDA_PREFIX") != str(prefix):
        env = _without_conda_variables(env) | conda_variables(prefix)
        env |= {"CONDA_PREFIX": str(prefix), "CONDA_DEFAULT_ENV": prefix.name}
        if scripts := sorted(prefix.glob("etc/conda/activate.d/*.sh")):
            texts = tuple(read_small(script) for script in scripts)
            period = int(time.monotonic() / _ACTIVATION_KEPT_SECONDS)
            result = _kept_activation(tuple(scripts), tuple(env.items()), texts, period)
            if isinstance(result, str):
                raise UserError(result)
            return result
    return env


def _without_conda_variables(env: dict[str, str]) -> dict[str, str]:
    """Leaves out those of the conda environment that is active, as activating another one does."""
    active = conda_variables(Path(env["CONDA_PREFIX"])) if env.get("CONDA_PREFIX") else {}
    return {name: value for name, value in env.items() if active.get(name) != value}


def conda_variables(prefix: Path) -> dict[str, str]:
    """Returns the variables of the packages, and over them those of `conda env config vars`."""
    variables: dict[str, str] = {}
    state = prefix / "conda-meta/state"
    for path in (*sorted(prefix.glob("etc/conda/env_vars.d/*")), state):
        try:
            content = json.loads(read_small(path) or "{}")
            found = content.get("env_vars", {}) if path == state else content
            variables |= {name: str(value) for name, value in found.items()}
        except (ValueError, AttributeError, RecursionError):
            raise UserError(f"{path} does not hold conda's variables as JSON.") from None
    variables.pop("PATH", None)  # conda ignores it too
    return {name: value for name, value in variables.items() if value != _CONDA_UNSET}


@lru_cache(maxsize=8)
def _kept_activation(
    scripts: tuple[Path, ...], env: tuple[tuple[str, str], ...], _texts: object, _period: int
) -> dict[str, str] | str:
    """Returns the variables or the error, and keeps either: checks ask at every edit."""
    try:
        return _after_sourcing(scripts, dict(env))
    except UserError as error:
        logger().warning("%s", error)
        return str(error)


def _after_sourcing(scripts: Sequence[Path], env: dict[str, str]) -> dict[str, str]:
    try:
        shell = subprocess.run(
            ["bash", "-c", _RUN_ACTIVATION_SCRIPTS, "activate", *scripts],
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_ACTIVATION_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError) as error:
        raise UserError(f"The scripts in {scripts[0].parent} failed: {error}") from None
    pairs = (os.fsdecode(entry).partition("=") for entry in shell.stdout.split(b"\0") if entry)
    return {name: value for name, _, value in pairs} or env
