"""Finds verl's entry point in a command, and tells whether a project's own is built on verl.

Everything here reads files, and runs none of them.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, cast

from ...host.small_files import exists
from ...options.config_files import UnreadableConfig, read_config_file
from ...options.hydra_source import HydraEntry, hydra_entry
from ...options.program_source import Module, read_module
from ...settings import Settings, is_python
from ...settings.launchers import Started, started
from ..base import Command
from .recovery import MAIN

_KNOWN_MODULE = re.compile(
    r"verl\.trainer\.main_ppo\w*|(?:recipe|verl\.experimental)\.[\w.]*main_?\w*|agentlightning\.verl"
)
# An entry point that imports one of these has its batch sizes checked by verl.
_VERLS_CHECKS = {
    f"{MAIN}.main",
    "verl.trainer.ppo.ray_trainer.RayPPOTrainer",
    "verl.utils.config.validate_config",
}
_VERLS_SECTION = "actor_rollout_ref"
_VERLS_CONFIGS = {"ppo_trainer", "ppo_megatron_trainer"}
_MOST_CONFIG_FILES = 24


class Entry(NamedTuple):
    program: str  # a module's name, or a script's path
    options_start: int
    is_known: bool  # its name alone shows that it takes verl's options

    @property
    def is_project(self) -> bool:
        """Returns whether it may bring a trainer, data and loggers of its own."""
        return not self.program.startswith(MAIN)


@lru_cache(maxsize=64)
def entry_of(command: Command) -> Entry | None:
    for at, word in enumerate(command[1:], 1):
        if command[at - 1] == "-m" and _KNOWN_MODULE.fullmatch(word):
            return Entry(word, at + 1, is_known=True)
        if word.endswith("verl/trainer/main_ppo.py"):
            return Entry(MAIN, at + 1, is_known=True)
    found = _started(command)
    return found and Entry(found.program, found.options_start, is_known=False)


@lru_cache(maxsize=64)
def _started(command: Command) -> Started | None:
    """Also finds a Python that another program starts, as in `uv run` or `ray job submit`."""
    if found := started(command):
        return found
    at = next((at for at, word in enumerate(command) if is_python(word)), 0)
    found = started(command[at:])
    return found and found._replace(options_start=at + found.options_start)


def is_project(command: Command) -> bool:
    entry = entry_of(command)
    return entry is not None and entry.is_project


def own_source(settings: Settings) -> Module | None:
    """Returns the source of a project's entry point, which is empty where it is not at hand."""
    if settings.log_origin:  # no file that a stranger's log names is read
        return None
    found = _started(settings.command) if is_project(settings.command) else None
    return found and read_module(found.source(settings.folder))


def has_own_trainer(settings: Settings) -> bool:
    """Returns whether the training loop may take batch sizes that verl's refuses."""
    entry, source = entry_of(settings.command), own_source(settings)
    if not entry or not source or (entry.is_known and not source.text):
        return False
    return _VERLS_CHECKS.isdisjoint(source.imports)


def has_own_workers(settings: Settings) -> bool:
    source = own_source(settings)
    imports = source.imports if source else ()
    return any(name.endswith("Worker") and not name.startswith("verl.") for name in imports)


def imported_main(source: Path) -> str | None:
    """Returns the module whose `main` the script imports, as a thin wrapper does."""
    module = read_module(source)
    names = module.imports if "main" in module.text else ()
    owners = (name.removesuffix(".main") for name in names if name.endswith(".main"))
    return next((name for name in owners if name != "hydra" and name[:1].isalpha()), None)


def local_package(name: str, source: Path) -> Path | None:
    """Returns the package of that name beside the script or above it, as in a checkout."""
    folders = (parent / name for parent in source.parents)
    return next((folder for folder in folders if exists(folder / "__init__.py")), None)


def package_parts(config_path: str) -> list[str]:
    """Returns the names in a `pkg://` path, and none for a plain folder."""
    is_package = config_path.startswith("pkg://")
    return re.split(r"[./]", config_path.removeprefix("pkg://")) if is_package else []


def is_built_on_verl(settings: Settings) -> bool:
    """Returns whether a program takes verl's options, by its overrides or by its Hydra config."""
    if not (found := _started(settings.command)):
        return False
    source, words = found.source(settings.folder), settings.command[found.options_start :]
    has_verls_overrides = any(word.lstrip("+").startswith(f"{_VERLS_SECTION}.") for word in words)
    main = hydra_entry(source)
    if not main and not has_verls_overrides:
        mentions_verl = any(word in read_module(source).text for word in ("verl", "recipe"))
        return mentions_verl and bool(_KNOWN_MODULE.fullmatch(imported_main(source) or ""))
    from ...options.hydra_overrides import sort_words  # slow to load

    overrides, flags = sort_words(words)
    if main:
        return has_verls_overrides or _has_verls_config(main, flags, overrides)
    # A flag that is not Hydra's shows a parser of the script's own.
    return bool(flags) or len(overrides) == len(words)


def _has_verls_config(main: HydraEntry, flags: Mapping[str, str], overrides: Sequence[str]) -> bool:
    """Returns whether the script's Hydra config is verl's, or builds on it."""
    source = main.script
    path, name = flags.get("path", main.config_path or "."), flags.get("name", main.config_name)
    folder = source.parent / path
    if parts := package_parts(path):
        folder = (local_package(parts[0], source) or source.parent).joinpath(*parts[1:])
    pairs = (word.lstrip("+").partition("=") for word in overrides)
    choices = {key: value for key, _, value in pairs}
    waiting = [name] if name else []
    for _ in range(_MOST_CONFIG_FILES):  # configs may include each other
        if not waiting:
            break
        name = waiting.pop(0).removesuffix(".yaml")
        content = config_content(folder, name)
        is_elsewhere = not content and name in _VERLS_CONFIGS
        if is_elsewhere or _VERLS_SECTION in content:
            return True
        waiting += _included(content, Path(name).parent, choices)
    return False


def config_content(folder: Path, name: str) -> Mapping[Any, Any]:
    """Returns what a config's file holds, which is nothing if it cannot be read."""
    try:
        return read_config_file(str(folder), f"{name}.yaml").content
    except UnreadableConfig:
        return {}


def _included(content: Mapping[Any, Any], group: Path, choices: Mapping[str, str]) -> Iterator[str]:
    """Yields the configs in a defaults list, with the command's choices for its groups."""
    defaults = content.get("defaults")
    for item in cast(list[Any], defaults) if isinstance(defaults, list) else ():
        if isinstance(item, dict):
            for key, choice in cast(dict[Any, Any], item).items():
                inner = str(group / str(key).rpartition(" ")[2].partition("@")[0]).lstrip("/")
                yield f"{inner}/{choices.get(inner, choice)}"
        elif item != "_self_":
            yield str(group / str(item).partition("@")[0]).lstrip("/")
