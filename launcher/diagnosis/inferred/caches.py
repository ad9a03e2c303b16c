"""Moves a cache that a variable puts into a folder which cannot be written."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from ....triage.core.findings import Fix
from ...frameworks.fixes import env_assignments
from .crash import Crash

_CACHE_VARIABLE = re.compile(r"\w+_CACHE(?:_DIR|_HOME|_ROOT)?|\w*TMPDIR|(?:HF|TORCH)_HOME")
_QUOTED_PATH = re.compile(r"\[Errno \d+\] [^:]+: '([^']+)'")
# These are the libraries' own defaults below ~/.cache, where earlier downloads may be.
_USUAL_FOLDERS = {
    "HF_HOME": "huggingface",
    "HF_HUB_CACHE": "huggingface/hub",
    "HF_DATASETS_CACHE": "huggingface/datasets",
    "MODELSCOPE_CACHE": "modelscope/hub",
    "TORCH_HOME": "torch",
    "XDG_CACHE_HOME": "",
}


def cache_fixes(crash: Crash) -> Iterator[Fix]:
    if not (quoted := _QUOTED_PATH.search(crash.message)):
        return
    refused, moved = crash.config.path(quoted[1]), dict[str, str]()
    for name, value in _variables(crash).items():
        if not value or not _CACHE_VARIABLE.fullmatch(name):
            continue
        folder = crash.config.home_path(value)
        is_meant = refused.is_relative_to(folder) or folder.is_relative_to(refused)
        if is_meant and not _can_be_written(folder):
            moved[name] = _usual_folder(name)
    if moved:
        title = "Set " + " and ".join(f"{name}={folder}" for name, folder in moved.items())
        detail = f"`{refused}` cannot be written. See that the new place has room."
        yield Fix(title, detail, "changes-training", env=moved)


def _variables(crash: Crash) -> dict[str, str]:
    settings = crash.config.settings
    return {**os.environ, **settings.env, **dict(env_assignments(settings.command))}


def _usual_folder(name: str) -> str:
    if name.endswith("TMPDIR"):
        return "/tmp"
    return str(Path.home() / ".cache" / _USUAL_FOLDERS.get(name, name.lower()))


def _can_be_written(folder: Path) -> bool:
    """Returns whether the folder is there and writable, or could be made."""
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    return os.access(nearest, os.W_OK) and nearest.is_dir()
