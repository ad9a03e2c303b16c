"""Finds the machine's Python environments, and says what each has, without running any."""

import os
import re
import shutil
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .small_files import exists, read_small

_SHOWN = ("verl", "ms_swift", "agentlightning", "ray", "vllm", "sglang", "torch")
_CONDA_ROOTS = ("miniconda3", "anaconda3", "miniforge3", "mambaforge", "micromamba")
_FOLDERS_OF_ENVIRONMENTS = (
    *(".conda/envs", ".virtualenvs", ".venvs", "venvs", "envs", ".pyenv/versions"),
    *(f"{name}/envs" for name in _CONDA_ROOTS),
    *(".local/share/mamba/envs", ".local/share/uv/tools", ".cache/pypoetry/virtualenvs"),
)
_ACTIVE = ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT")


class Interpreter(NamedTuple):
    path: str
    kind: str  # conda, uv, venv or system
    packages: dict[str, str]  # the versions of those that matter here

    @property
    def summary(self) -> str:
        listed = ", ".join(f"{name} {version}" for name, version in self.packages.items())
        return f"{self.kind}: {listed or 'no training framework'}"


def is_easyr1(package: Path) -> bool:
    """Tells EasyR1 by its files, since it installs under verl's name and with similar versions."""
    return exists(package / "trainer/config.py")


def find_interpreters(folder: str) -> list[Interpreter]:
    home = Path.home()
    parents = [home / name for name in _FOLDERS_OF_ENVIRONMENTS]
    parents += [
        Path(os.environ[name], "envs") for name in ("MAMBA_ROOT_PREFIX",) if name in os.environ
    ]
    prefixes = [Path(os.environ[name]) for name in _ACTIVE if name in os.environ]
    prefixes += [config.parent for config in _found(Path(folder), "*/pyvenv.cfg")]
    prefixes += map(Path, read_small(home / ".conda/environments.txt").splitlines())
    prefixes += [prefix for parent in parents for prefix in _found(parent, "*/")]
    prefixes += [config.parent for config in _found(home, "*/.venv/pyvenv.cfg")]
    paths = [
        *(str(prefix / "bin/python") for prefix in prefixes),
        shutil.which("python3"),
        sys.executable,
    ]
    return [_described(path) for path in dict.fromkeys(paths) if path and os.access(path, os.X_OK)]


def has_python(environment: Path) -> bool:
    return exists(environment / "bin/python")


def named_environment(name: str, parent: str) -> Path | None:
    folder = Path(os.path.expanduser(parent), name)  # noqa: PTH111 (never raises)
    return folder if name and has_python(folder) else None


def conda_environment(name: str, env: Mapping[str, str], root: str | None = None) -> Path | None:
    """Returns the environment that `conda activate` would take, if one is certain.

    `root` is the installation in use. Without it, the variables say which that is.
    """
    if not root and (program := env.get("CONDA_EXE")):
        root = str(Path(program).parent.parent)
    root = root or env.get("MAMBA_ROOT_PREFIX")
    home = Path.home()
    roots = [Path(root)] if root else [home / folder for folder in _CONDA_ROOTS]
    if name == "base":
        return _only(roots)
    listed = ":".join(env.get(variable, "") for variable in ("CONDA_ENVS_PATH", "CONDA_ENVS_DIRS"))
    parents = [*filter(None, listed.split(":")), *([f"{root}/envs"] if root else [])]
    for parent in parents:
        if found := named_environment(name, parent):
            return found
    folders = [folder / "envs" / name for folder in (*roots, home / ".conda")]
    folders.append(home / ".local/share/mamba/envs" / name)
    recorded = map(Path, read_small(home / ".conda/environments.txt").splitlines())
    return _only([*folders, *(folder for folder in recorded if folder.name == name)])


def _only(folders: list[Path]) -> Path | None:
    found = {os.path.realpath(folder): folder for folder in folders if has_python(folder)}
    return next(iter(found.values())) if len(found) == 1 else None


def _found(folder: Path, pattern: str) -> list[Path]:
    with suppress(OSError, ValueError):
        return sorted(folder.glob(pattern))
    return []


def _described(path: str) -> Interpreter:
    prefix = Path(path).parent.parent
    settings = read_small(prefix / "pyvenv.cfg")
    kind = "venv" if settings else "system"
    if re.search(r"(?m)^uv *=", settings):
        kind = "uv"
    records = {
        record.name.lower().partition("-")[0]: record
        for record in _found(prefix, "lib/python3*/*-packages/*.dist-info")
    }
    packages: dict[str, str] = {}
    for name in filter(records.__contains__, _SHOWN):
        label = "EasyR1" if name == "verl" and is_easyr1(_source(records[name]) / name) else name
        packages[label.replace("_", "-")] = records[name].stem.partition("-")[2]
    return Interpreter(path, "conda" if _found(prefix, "conda-meta") else kind, packages)


def _source(record: Path) -> Path:
    """An editable install keeps its code in the checkout."""
    origin = read_small(record / "direct_url.json")
    checkout = re.search(r'"file://(.*?)"', origin) if "editable" in origin else None
    return Path(checkout[1]) if checkout else record.parent
