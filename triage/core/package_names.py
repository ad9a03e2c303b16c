"""Names the package that provides a module, from the table in resources/packages.toml."""

import re
from functools import cache

from .data_files import Table, read_data_file


class PackageTable(Table, frozen=True):
    same_name: frozenset[str]
    not_for_overlays: frozenset[str]
    need_gpu: frozenset[str]
    often_mismatched: frozenset[str]
    modules: dict[str, str]


@cache
def package_table() -> PackageTable:
    return read_data_file("packages.toml", PackageTable)


def normalized(package: str) -> str:
    """Returns the spelling by which package names are compared."""
    return re.sub(r"[-_.]+", "-", package).lower()


def package_of(module: str) -> str:
    """Returns the name to install for a module, which is the module's own unless it is listed."""
    parts = module.split(".")
    for length in range(len(parts), 0, -1):
        if package := package_table().modules.get(".".join(parts[:length])):
            return package
    return _known().get(normalized(parts[0]), parts[0])


def is_known_package(package: str) -> bool:
    return normalized(package) in _known()


@cache
def _known() -> dict[str, str]:
    table = package_table()
    return {normalized(name): name for name in (*table.same_name, *table.modules.values())}
