"""What is known about the names that a pickle imports. None is trusted for its prefix."""

import re
import tomllib
from collections.abc import Iterable
from functools import cache
from typing import Literal

from ..resources import FOLDER

Verdict = Literal["plain", "needs-allow-list", "unknown-imports", "dangerous"]

_DOTTED_NAME = re.compile(r"[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+", re.ASCII)
_NUMPY_ARRAY = ("numpy.ndarray", "numpy.dtype")
# Made while loading, so no file lists it. It is the element type of NumPy's RNG state.
_RNG_DTYPE = "numpy.dtypes.UInt32DType"


@cache
def _names(group: str) -> frozenset[str]:
    return frozenset(_tables()[group])


@cache
def _tables() -> dict[str, list[str]]:
    return tomllib.loads((FOLDER / "pickle_globals.toml").read_text(encoding="utf-8"))


def verdict(name: str) -> Verdict:
    if name in _names("allowed_by_torch"):
        return "plain"
    if name in _names("data_tried") or name in _names("data_untried"):
        return "needs-allow-list"
    parts = name.split(".")
    # A dangerous module is as dangerous when reached through another: torch.serialization.os.
    is_reachable = any(part in _names("dangerous_modules") for part in parts[:-1])
    is_listed = any(".".join(parts[:n]) in _names("dangerous") for n in range(1, len(parts) + 1))
    if is_reachable or is_listed or not _DOTTED_NAME.fullmatch(name):
        return "dangerous"
    return "unknown-imports"


def allow_list(refused: Iterable[str]) -> list[str]:
    """These names and those that always come with them, since torch reports one at a time."""
    names: list[str] = []
    for name in refused:
        if verdict(name) in {"needs-allow-list", "unknown-imports"}:
            names.append(name)
        if name.endswith("multiarray._reconstruct") and verdict(name) == "needs-allow-list":
            names += [*_NUMPY_ARRAY, _RNG_DTYPE]
    return list(dict.fromkeys(names))


def untried(names: Iterable[str]) -> list[str]:
    return [name for name in names if name not in _names("data_tried")]


def snippet(names: list[str]) -> str:
    """Registers each under the file's own spelling, which NumPy 2 needs for NumPy 1's names."""
    marked = untried(names)
    rows = "".join(f'    "{name}",{"  # not tried" * (name in marked)}\n' for name in names)
    return (
        "```python\n"
        "import importlib, torch\n\n"
        f"for name in [\n{rows}]:\n"
        '    module, _, attribute = name.rpartition(".")\n'
        "    value = getattr(importlib.import_module(module), attribute)\n"
        "    torch.serialization.add_safe_globals([(value, name)])\n"
        "```"
    )
