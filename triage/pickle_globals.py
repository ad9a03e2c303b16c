"""What is known about the names that a pickle imports. None is trusted for its prefix."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Any, Literal

import rtoml

from ..resources import FOLDER
from .findings import Fix

Verdict = Literal["plain", "needs-allow-list", "unknown-imports", "dangerous"]

DO_NOT_LOAD = Fix(
    "Do not load it",
    "No allow-list makes such a file harmless. Ask its author for safetensors weights.",
    "manual",
)

_DOTTED_NAME = re.compile(r"[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+", re.ASCII)
_OLD_DTYPE = re.compile(r"numpy\.dtype\[(\w+)\]")  # as NumPy before 1.25 prints the class
# The dtype classes are made while loading, so no list of imports has them. These two are those of
# NumPy's RNG state and of a metric.
_COMPANIONS = {
    "_reconstruct": ("numpy.ndarray", "numpy.dtype", "numpy.dtypes.UInt32DType"),
    "scalar": ("numpy.dtype", "numpy.dtypes.Float64DType"),
}


@cache
def _names(group: str) -> frozenset[str]:
    return frozenset(_tables()[group])


@cache
def _tables() -> dict[str, Any]:
    return rtoml.load(FOLDER / "pickle_globals.toml")


def is_well_formed(name: str) -> bool:
    return _DOTTED_NAME.fullmatch(name) is not None


def as_torch_spells(name: str) -> str:
    """The key that torch looks up. Its messages leave out `builtins.`, and so may `name`."""
    if older := _OLD_DTYPE.fullmatch(name):
        return f"numpy.dtypes.{older[1].title().replace('Ui', 'UI').rstrip('_')}DType"
    module, _, attribute = name.rpartition(".")
    module = _tables()["renamed_modules"].get(module, module or "builtins")
    return _tables()["renamed"].get(name, f"{module}.{attribute}")


def verdict(name: str) -> Verdict:
    if name.startswith("."):
        return "dangerous"
    name = as_torch_spells(name)
    if name in _names("allowed_by_torch"):
        return "plain"
    if any(name in _names(group) for group in ("data_tried", "data_untried", "dtensor")):
        return "needs-allow-list"
    parts = name.split(".")
    # A dangerous module is as dangerous when reached through another: torch.serialization.os.
    is_reachable = not _names("dangerous_modules").isdisjoint(parts)
    is_listed = any(".".join(parts[:n]) in _names("dangerous") for n in range(1, len(parts) + 1))
    if is_reachable or is_listed or not is_well_formed(name):
        return "dangerous"
    return "unknown-imports"


def smallest_list(needed: Iterable[str]) -> list[str]:
    """What must be registered for torch to accept all of these. Never a dangerous name."""
    refused = (name for name in needed if verdict(name) in {"needs-allow-list", "unknown-imports"})
    names = map(as_torch_spells, refused)
    dtensor = _tables()["dtensor"]
    return list(dict.fromkeys(dtensor[0] if name in dtensor else name for name in names))


def allow_list(refused: Iterable[str]) -> list[str]:
    """For when the file is not at hand: these names and those that usually come with them."""
    names: list[str] = []
    for name in smallest_list(refused):
        is_known = verdict(name) == "needs-allow-list"
        names += [name, *_COMPANIONS.get(name.rpartition(".")[2], ())] if is_known else [name]
    return list(dict.fromkeys(names))


def unknown(names: Iterable[str]) -> list[str]:
    return [name for name in names if verdict(name) == "unknown-imports"]


def untried(names: Iterable[str]) -> list[str]:
    return [name for name in names if name not in _names("data_tried") | _names("dtensor")]


def snippet(names: list[str], *, is_guess: bool = True) -> str:
    """Registers each under the file's own spelling, which NumPy 2 needs for NumPy 1's names."""
    marked = untried(names) if is_guess else []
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
