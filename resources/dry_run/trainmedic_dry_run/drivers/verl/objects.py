"""Finds the framework's objects and reads its options, wherever a version keeps them."""

from __future__ import annotations

import traceback
from typing import Any


def calling_object(*attributes: str) -> Any:
    """Returns the nearest object with these attributes that has a method on the stack, or None."""
    for frame, _ in traceback.walk_stack(None):
        owner = frame.f_locals.get("self") if "self" in frame.f_code.co_varnames else None
        if all(hasattr(owner, name) for name in attributes):
            return owner
    return None


def option(config: Any, *names: str, default: Any = None) -> Any:
    """Returns the value under the first of these dotted names that the config has."""
    for name in names:
        *sections, key = name.split(".")
        owner = config
        for section in sections:
            owner = getattr(owner, section, None)
        if hasattr(owner, key):
            return getattr(owner, key)
    return default
