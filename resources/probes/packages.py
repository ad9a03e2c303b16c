"""Prints the interpreter's version, and where each named package is. It imports none of them.

Run by the user's interpreter, so it needs nothing but the standard library of Python 3.8.
"""

from __future__ import annotations

import json
import platform
import sys
from contextlib import suppress
from importlib import metadata, util
from pathlib import Path


def main(names: list[str]) -> None:
    versions = {"python": platform.python_version()}
    requires: dict[str, list[str]] = {}
    folders: dict[str, str] = {}
    importable: list[str] = []
    for name in names:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
            requires[name] = metadata.requires(name) or []
    sys.path[0] = str(Path.cwd())  # as `python -m` has it; nothing is imported after this
    for name in names:
        with suppress(ImportError, ValueError):
            spec = util.find_spec(name) if name.isidentifier() else None
            importable += [name] if spec else []
            if spec and spec.origin:
                folders[name] = str(Path(spec.origin).parent)
    local = (Path.cwd() / f"{name}{ending}" for name in names for ending in ("", ".py"))
    answer = {
        "versions": versions,
        "requires": requires,
        "folders": folders,
        "importable": importable,
    }
    print("\n" + json.dumps({"watch": [*sys.path[1:], *map(str, local)], **answer}))


if __name__ == "__main__":
    main(sys.argv[1:])
