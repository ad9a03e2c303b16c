"""Reads the versions that a framework's checkout asks for."""

import ast
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from ..host.small_files import read_small, stamp
from ..options.program_source import literal, read_module

_FILES = ("setup.py", "requirements.txt")


def stated_pins(checkout: Path, engine: str) -> list[str]:
    """Returns what `setup.py` lists for the package and this engine, or else requirements.txt."""
    return _stated(checkout, engine, tuple(stamp(checkout / name) for name in _FILES))


@lru_cache(maxsize=8)
def _stated(checkout: Path, engine: str, _stamps: object) -> list[str]:
    wanted, pins = {"install_requires", f"{engine}_requires"}, list[str]()
    for node in read_module(checkout / "setup.py").tree.body:
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]).lower() in wanted:
            with suppress(TypeError):
                pins += map(str, literal(node.value))
    lines = read_small(checkout / "requirements.txt").splitlines()
    return pins or [line.partition("#")[0].strip() for line in lines]


def prescribed_version(checkout: Path, package: str) -> str | None:
    """Returns the version that the README tells its reader to install."""
    pattern = rf"pip3? install [^\n#]*(?<![\w-]){re.escape(package)}==(\d+(?:\.\w+)+)"
    found = re.search(pattern, read_small(checkout / "README.md"))
    return found and found[1]
