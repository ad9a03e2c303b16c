"""Holds what is known about the names that a pickle imports. None is trusted for its prefix."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Literal, NamedTuple

import rtoml

from ...resources import FOLDER
from ..core.findings import Fix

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


class _Globals(NamedTuple):
    """Describes resources/pickle_globals.toml, whose comments explain the keys."""

    allowed_by_torch: list[str]
    data_tried: list[str]
    data_untried: list[str]
    dtensor: list[str]
    dangerous_modules: list[str]
    dangerous: list[str]
    families: list[dict[str, list[str]]]
    renamed_modules: dict[str, str]
    renamed: dict[str, str]


@cache
def _globals() -> _Globals:
    """Leaves validating the types to a test, since msgspec would slow `inspect` by a sixth."""
    return _Globals(**rtoml.load(FOLDER / "pickle_globals.toml"))


def is_well_formed(name: str) -> bool:
    return _DOTTED_NAME.fullmatch(name) is not None


def as_torch_spells(name: str) -> str:
    """Returns the key that torch looks up.

    Its messages leave out `builtins.`, and so may `name`. A space is where a paste was wrapped.
    """
    name = name.replace(" ", "")
    if older := _OLD_DTYPE.fullmatch(name):
        return f"numpy.dtypes.{older[1].title().replace('Ui', 'UI').rstrip('_')}DType"
    module, _, attribute = name.rpartition(".")
    module = _globals().renamed_modules.get(module, module or "builtins")
    return _globals().renamed.get(name, f"{module}.{attribute}")


def verdict(name: str) -> Verdict:
    if name.startswith("."):
        return "dangerous"
    name, known = as_torch_spells(name), _globals()
    if name in known.allowed_by_torch:
        return "plain"
    if any(name in group for group in (known.data_tried, known.data_untried, known.dtensor)):
        return "needs-allow-list"
    parts = name.split(".")
    # A dangerous module is as dangerous when reached through another: torch.serialization.os.
    is_reachable = any(part in known.dangerous_modules for part in parts)
    is_listed = any(".".join(parts[:n]) in known.dangerous for n in range(1, len(parts) + 1))
    if is_reachable or is_listed or not is_well_formed(name):
        return "dangerous"
    return "unknown-imports"


def smallest_list(needed: Iterable[str]) -> list[str]:
    """Returns what must be registered for torch to accept all of these, but no dangerous name."""
    refused = (name for name in needed if verdict(name) in {"needs-allow-list", "unknown-imports"})
    names = map(as_torch_spells, refused)
    dtensor = _globals().dtensor
    return list(dict.fromkeys(dtensor[0] if name in dtensor else name for name in names))


def allow_list(refused: Iterable[str]) -> list[str]:
    """Returns these names and those that usually come with them, for a file that is not at hand."""
    names = smallest_list(refused)
    for family in _globals().families:  # in order, so that one may bring a later one
        if not set(names).isdisjoint([*family["members"], *family.get("led_by", ())]):
            names += [*family["members"], *family.get("also", ())]
    return list(dict.fromkeys(names))


def with_dtype_classes(imports: Iterable[str]) -> list[str]:
    """Returns the allow-list for a file of which all imports are known."""
    names: list[str] = []
    for name in smallest_list(imports):
        is_known = verdict(name) == "needs-allow-list"
        names += [name, *_COMPANIONS.get(name.rpartition(".")[2], ())] if is_known else [name]
    return list(dict.fromkeys(names))


def unknown(names: Iterable[str]) -> list[str]:
    return [name for name in names if verdict(name) == "unknown-imports"]


def untried(names: Iterable[str]) -> list[str]:
    return [name for name in names if name not in {*_globals().data_tried, *_globals().dtensor}]


def snippet(names: list[str], *, is_guess: bool = True) -> str:
    """Registers each under the file's own spelling, which NumPy 2 needs for NumPy 1's names."""
    marked = untried(names) if is_guess else []
    notes = dict.fromkeys(marked, "  # not tried")
    rows = "".join(f'    "{name}",{notes.get(name, "")}\n' for name in names)
    return (
        "```python\n"
        "import importlib, torch\n\n"
        f"for name in [\n{rows}]:\n"
        '    module, _, attribute = name.rpartition(".")\n'
        "    value = getattr(importlib.import_module(module), attribute)\n"
        "    torch.serialization.add_safe_globals([(value, name)])\n"
        "```"
    )
