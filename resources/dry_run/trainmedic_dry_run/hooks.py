"""Patches a library once the program imports it, so that the order of imports stays its own."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from typing import Any

from . import events

Hook = Callable[[Any], object]

_hooks: dict[str, list[Hook]] = {}


def after_import(name: str, hook: Hook) -> None:
    """Calls the hook with the module once that is imported, or now if it has been."""
    if name in sys.modules:
        hook(sys.modules[name])
        return
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)
    _hooks.setdefault(name, []).append(hook)


def wrap(owner: Any, name: str, replacement: Callable[..., Any]) -> None:
    """Replaces a function or a plain method. The replacement gets the original first."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return replacement(original, *args, **kwargs)

    setattr(owner, name, wrapper)


class _Finder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in _hooks:
            return None
        others = (item for item in sys.meta_path if item is not self and hasattr(item, "find_spec"))
        spec = next(filter(None, (item.find_spec(name, path, target) for item in others)), None)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_patch(module: Any) -> None:
                execute(module)
                _call_hooks(module.__name__)

            spec.loader.exec_module = execute_and_patch
        return spec


def _call_hooks(name: str) -> None:
    for hook in _hooks.pop(name, []):
        try:
            hook(sys.modules[name])  # a lazy module has replaced itself there
        except Exception as error:
            events.machinery_failed(error)


_FINDER = _Finder()
