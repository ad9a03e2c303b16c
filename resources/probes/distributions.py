"""Prints every installed package with its version and its requirements. It imports none of them.

Run by the user's interpreter, so it needs nothing but the standard library of Python 3.8.
"""

from __future__ import annotations

import json
import pkgutil
import platform
import sys
from importlib import metadata


def main() -> None:
    del sys.path[0]  # this script's folder
    found: list[dict[str, object]] = []
    for distribution in metadata.distributions():
        fields = distribution.metadata
        if "Name" in fields and "Version" in fields:
            found.append(
                {
                    "name": fields["Name"],
                    "version": fields["Version"],
                    "requires": fields.get_all("Requires-Dist") or [],
                    "folder": str(distribution.locate_file("")),
                }
            )
    modules = sorted({module.name for module in pkgutil.iter_modules(sys.path)})
    answer = {"python": platform.python_version(), "distributions": found, "modules": modules}
    print("\n" + json.dumps({"watch": sys.path, **answer}))


if __name__ == "__main__":
    main()
