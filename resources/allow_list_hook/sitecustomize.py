"""Registers TRAINMEDIC_ALLOW_GLOBALS with torch, in each process that imports torch.

Python runs this at start-up when its folder is on PYTHONPATH. It runs in the user's interpreter,
so it uses only the standard library, and it hands over to the user's own sitecustomize.
"""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.util
import os
import sys
import warnings
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from types import ModuleType
from typing import Any


def _resolve(name: str) -> Any:
    module, _, attribute = name.rpartition(".")
    if module == "numpy.dtypes":  # NumPy before 1.25 has the classes, but not that module
        numpy = importlib.import_module("numpy")
        if not hasattr(numpy, "dtypes"):
            scalar = attribute[: -len("DType")].lower()
            return numpy.dtype(scalar).__class__
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # for NumPy 1's names
        return getattr(importlib.import_module(module), attribute)


def _entry(name: str) -> Any:
    """Only a renamed object needs the pair, which torch before 2.6 does not take."""
    value = _resolve(name)
    own_name = f"{getattr(value, '__module__', '')}.{getattr(value, '__qualname__', '')}"
    return value if own_name == name or name.startswith("numpy.dtypes.") else (value, name)


def _registering_first(serialization: Any) -> Callable[..., Any]:
    """Waits for a load, since the allowed classes' modules may import torch themselves."""
    original = serialization.load
    entries: dict[str, Any] = {}
    reported: set[str] = set()

    @wraps(original)
    def load(*args: Any, **kwargs: Any) -> Any:
        names = os.environ.get("TRAINMEDIC_ALLOW_GLOBALS", "").replace(",", " ").split()
        for name in [name for name in names if name not in entries]:
            try:
                entries[name] = _entry(name)
            except Exception as error:  # the load may not need it, and a later one may find it
                if name not in reported:
                    print(f"trainmedic: cannot allow {name}: {error}", file=sys.stderr)
                reported.add(name)
        # Every time: leaving a `safe_globals` block, as transformers does, removes shared entries.
        if hasattr(serialization, "add_safe_globals"):
            serialization.add_safe_globals(list(entries.values()))
        return original(*args, **kwargs)

    return load


class _SerializationFinder:
    def find_spec(
        self, name: str, path: Any = None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name != "torch.serialization":
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, path, target)
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_wrap(module: Any) -> None:
            execute(module)
            module.load = _registering_first(module)

        spec.loader.exec_module = execute_and_wrap
        return spec


def _run_hidden_sitecustomize() -> None:
    here = Path(__file__).parent.resolve()
    places = [at for at, entry in enumerate(sys.path) if Path(entry).resolve() == here]
    later = sys.path[places[-1] + 1 :]  # an earlier one has run, and may have handed over to this
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", later)
    if spec and spec.loader:
        module = sys.modules["sitecustomize"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


sys.meta_path.insert(0, _SerializationFinder())
_run_hidden_sitecustomize()
