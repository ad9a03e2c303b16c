"""Finds the Hydra config that an entry point uses, and the folders that Hydra searches for it."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, cast

from ....triage.core.errors import UserError
from ...host.probes import package_folder
from ...host.small_files import exists
from ...options.hydra_source import HydraEntry, hydra_entry
from ...settings import UNKNOWN_START, Settings
from .entries import config_content, entry_of, imported_main, local_package, package_parts


class ConfigLocation(NamedTuple):
    folder: Path
    name: str
    searched: list[Path]  # besides the folder, and verl's own


def config_location(settings: Settings, verl: Path, flags: Mapping[str, str]) -> ConfigLocation:
    """Returns where the config is, or raises a UserError with why that is not known."""
    main = _entry_point(settings, verl)
    source = main.script
    name, path = flags.get("name", main.config_name), flags.get("path", main.config_path)
    if not name or path is None:
        raise UserError(f"`{source}` does not say which config it uses.")
    if any(UNKNOWN_START in text for text in flags.values()):
        raise UserError("Only running the script could give the place of the config.")
    name = name.removesuffix(".yaml")
    folder = source.parent / path
    if parts := package_parts(path):
        folder = _in_package(parts, settings, verl, source)
    searched = [Path(settings.folder, flags["dir"]).absolute()] if "dir" in flags else []
    if searched and not exists(folder / f"{name}.yaml"):
        folder, searched = searched[0], [folder]
    for place in _search_path(config_content(folder, name)):
        parts = package_parts(place)
        plain = Path(settings.folder, place.removeprefix("file://")).absolute()
        searched.append(_in_package(parts, settings, verl, source) if parts else plain)
    return ConfigLocation(folder, name, list(filter(exists, searched)))


def _entry_point(settings: Settings, verl: Path) -> HydraEntry:
    """Returns the file that starts Hydra, which the command's own may only import."""
    entry = entry_of(settings.command)
    program = entry.program if entry else ""
    source = Path(settings.folder, program).absolute()
    if not program.endswith(".py"):
        source = _module_file(program, settings, verl, source)
    main = hydra_entry(source)
    if not main and (module := imported_main(source)):
        source = _module_file(module, settings, verl, source)
        main = hydra_entry(source)
    if not exists(source):
        raise UserError(f"Cannot read `{source}`: No such file or directory.")
    if not main:
        raise UserError(f"`{source}` does not say which config it uses.")
    return main


def _module_file(module: str, settings: Settings, verl: Path, script: Path) -> Path:
    parts = (f"{module}.entrypoint" if module == "agentlightning.verl" else module).split(".")
    local = Path(settings.folder, *parts[:-1], f"{parts[-1]}.py").absolute()
    if parts[0] != "verl" and (exists(local) or parts[0] == "recipe" or len(parts) == 1):
        return local
    return _in_package([*parts[:-1], f"{parts[-1]}.py"], settings, verl, script)


def _in_package(parts: list[str], settings: Settings, verl: Path, script: Path) -> Path:
    top, *rest = parts
    package = verl if top == "verl" else local_package(top, script)
    if not (package := package or package_folder(settings, top)):
        raise UserError(f"`{settings.python}` has no {top}.")
    return package.joinpath(*rest)


def _search_path(content: Mapping[Any, Any]) -> Iterator[str]:
    hydra = content.get("hydra")
    places = cast(dict[Any, Any], hydra).get("searchpath") if isinstance(hydra, dict) else None
    if isinstance(places, list):
        yield from map(str, cast(list[Any], places))
