"""Holds the adapters. A framework's file finds the module of the same name here, if it has one."""

import importlib
import pkgutil
from collections.abc import Generator, Hashable
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

from ...triage.core.framework_facts import framework_facts
from ..settings import Settings
from .base import Framework

_DETECTED = ContextVar[dict[Hashable, Framework]]("detected")


@cache
def frameworks() -> dict[str, Framework]:
    """Returns the adapters by their ids, in the order of their forms."""
    present = {module.name for module in pkgutil.iter_modules(__path__)}
    names = (id.replace("-", "_") for id in framework_facts())
    found: list[Framework] = [
        importlib.import_module(f"{__name__}.{name}").FRAMEWORK for name in names if name in present
    ]
    return {item.id: item for item in sorted(found, key=lambda item: item.position)}


def framework_of(settings: Settings) -> Framework:
    """Returns the adapter that the user chose, if it can read the command, or else detects one."""
    origin = settings.log_origin
    chosen = frameworks().get(settings.framework or (origin.adapter if origin else ""))
    if chosen and chosen.can_read(settings.command):
        return chosen
    detected, key = _DETECTED.get({}), (settings.command, settings.folder)
    if key not in detected:
        detected[key] = next(item for item in frameworks().values() if item.claims(settings))
    return detected[key]


@contextmanager
def detecting_once() -> Generator[None]:
    """Detects each command's framework only once, for work that asks thousands of times."""
    token = _DETECTED.set({})
    try:
        yield
    finally:
        _DETECTED.reset(token)
