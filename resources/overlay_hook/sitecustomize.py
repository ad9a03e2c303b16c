"""Reads an overlay's .pth files, which Python does not do for a folder on PYTHONPATH.

It is copied into each overlay that has such a file. It runs in the user's interpreter, so it uses
only the standard library, and it hands over to the next sitecustomize on the path.
"""

import importlib.machinery
import importlib.util
import site
import sys
from pathlib import Path


def _run_next_sitecustomize(here: Path) -> None:
    entries = [Path(entry) for entry in sys.path]
    later = sys.path[entries.index(here) + 1 :]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", later)
    if spec and spec.loader:
        module = sys.modules["sitecustomize"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


site.addsitedir(str(Path(__file__).parent))
_run_next_sitecustomize(Path(__file__).parent)
