"""Tells from a script's source whether it trains with Lightning."""

import re
from functools import lru_cache

from ...options.program_source import Module, with_local_imports

_PACKAGES = ("lightning", "pytorch_lightning", "lightning_fabric")
_TRAINS = re.compile(r"\b(?:Trainer|Fabric|LightningCLI)\b")


@lru_cache(maxsize=32)
def lightning_package(script: Module, folder: str) -> str | None:
    """Returns the name under which the script, or a module that it imports, imports Lightning."""
    for module in with_local_imports(script, folder):
        if "lightning" in module.text and _TRAINS.search(module.text):
            tops = {name.partition(".")[0] for name in module.imports}
            if package := next((name for name in _PACKAGES if name in tops), None):
                return package
    return None
