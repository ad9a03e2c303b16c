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
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from types import ModuleType
from typing import Any


def _register(serialization: Any) -> None:
    for name in filter(None, os.environ.get("TRAINMEDIC_ALLOW_GLOBALS", "").split(",")):
        module, _, attribute = name.strip().rpartition(".")
        try:
            value = getattr(importlib.import_module(module), attribute)
        except (ImportError, AttributeError, ValueError) as error:
            print(f"trainmedic: cannot allow {name}: {error}", file=sys.stderr)
        else:
            # Only a renamed object needs the pair, which torch before 2.6 does not take.
            own_name = f"{getattr(value, '__module__', '')}.{getattr(value, '__qualname__', '')}"
            serialization.add_safe_globals([value if own_name == name else (value, name)])


def _registering_first(serialization: Any) -> Callable[..., Any]:
    """Waits for the first load, since the allowed classes' modules may import torch themselves."""
    original = serialization.load
    registered = False

    @wraps(original)
    def load(*args: Any, **kwargs: Any) -> Any:
        nonlocal registered
        if not registered:
            registered = True
            _register(serialization)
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
    elsewhere = [entry for entry in sys.path if Path(entry).resolve() != here]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", elsewhere)
    if spec and spec.loader:
        module = sys.modules["sitecustomize"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


sys.meta_path.insert(0, _SerializationFinder())
_run_hidden_sitecustomize()
