"""Finds Python interpreters to offer, without running any."""

import os
import shutil
import sys
from pathlib import Path


def find_interpreters(folder: str) -> list[str]:
    prefixes = [
        *(os.environ[name] for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if name in os.environ),
        *(str(Path(folder, name)) for name in (".venv", "venv")),
        *_conda_prefixes(),
    ]
    candidates = [
        *(str(Path(prefix, "bin", "python")) for prefix in prefixes),
        shutil.which("python3"),
        sys.executable,
    ]
    return list(dict.fromkeys(path for path in candidates if path and os.access(path, os.X_OK)))


def _conda_prefixes() -> list[str]:
    try:
        return (
            (Path.home() / ".conda" / "environments.txt").read_text(errors="replace").splitlines()
        )
    except OSError:
        return []
