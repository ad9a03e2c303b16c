"""Reports the packages that the real run needs for what the dry run turns off."""

from __future__ import annotations

import importlib
import importlib.util

from ... import events
from . import certainty

_asked: set[str] = set()


def require(reason: str, *modules: str) -> None:
    """Reports the first module as missing, unless one of them is installed.

    Those that are installed are not imported, since that is slow and may need a GPU.
    """
    if modules[0] in _asked or any(map(importlib.util.find_spec, modules)):
        return
    _asked.add(modules[0])
    during = f"The real run needs `{modules[0]}` for `{reason}`."
    with certainty.step("environment", "Looking for packages"), events.attempt(during):
        importlib.import_module(modules[0])
