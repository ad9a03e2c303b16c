"""One adapter a module. A module here that defines FRAMEWORK is found without being listed."""

import importlib
import pkgutil
from functools import cache

from ..adapter import Command, Framework


@cache
def frameworks() -> dict[str, Framework]:
    names = (module.name for module in pkgutil.iter_modules(__path__))
    modules = (importlib.import_module(f"{__name__}.{name}") for name in names)
    found: list[Framework] = [
        module.FRAMEWORK for module in modules if hasattr(module, "FRAMEWORK")
    ]
    return {item.id: item for item in sorted(found, key=lambda item: item.position)}


def framework_of(command: Command) -> Framework:
    return next(item for item in frameworks().values() if item.claims(command))
