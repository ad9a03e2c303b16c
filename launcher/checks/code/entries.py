"""Lists the Python files that a run loads: its program, its rewards and its plugins."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ....resources import FOLDER
from ....triage.core.roles import Role
from ...frameworks.trl.commands import own_script
from ...options.config import Config, Unknown
from ...options.reward_source import named_reward
from ...settings import UNKNOWN_START, Settings, is_python
from ...settings.launchers import LAUNCHERS, Started, started
from .scan import Entry

_DOTTED_NAME = re.compile(r"[^\W\d]\w*(?:\.[^\W\d]\w*)*")
# These start a command in the same folder, but choose its environment themselves.
_WRAPPERS = {"uv", "conda", "mamba", "micromamba", "poetry", "pixi", "pdm", "srun"}


def entries_of(config: Config, settings: Settings) -> Iterator[Entry]:
    """Takes the settings apart from the config, since they are those behind an `env`."""
    folder, program = config.path("."), _program(settings)
    search_path = settings.env.get("PYTHONPATH", os.environ.get("PYTHONPATH", ""))
    listed = (config.path(text) for text in search_path.split(os.pathsep) if search_path)
    # What lies outside of the project is a library, which only the interpreter is asked about.
    roots = tuple(str(path) for path in listed if path.is_relative_to(folder))
    if program and (entry := _program_entry(program, folder, roots)):
        yield entry
        roots = entry.roots
    with suppress(Unknown):
        yield from _plugins(config, roots)
    roots = tuple(dict.fromkeys([*roots, str(folder)]))
    for source in (_reward_file, _reward_modules, _imported_classes):
        with suppress(Unknown):
            yield from source(config, roots)


def _program(settings: Settings) -> Started | None:
    command = settings.command
    if command and Path(command[0]).name in _WRAPPERS:
        starts = (at for at, word in enumerate(command) if is_python(word) or word in LAUNCHERS)
        command = command[next(starts, 0) :]
    return started(command)


def _program_entry(program: Started, folder: Path, roots: tuple[str, ...]) -> Entry | None:
    if UNKNOWN_START in program.program:
        return None
    if not program.program.endswith(".py"):
        is_module = _DOTTED_NAME.fullmatch(program.program)
        return Entry(program.program, (str(folder), *roots), is_script=True) if is_module else None
    # Python looks beside the file that a link points to.
    path = Path(os.path.realpath(folder / program.program))
    is_hosted = {"pytest", "unittest"}.intersection(program.words) or "-m" in program.words[2:]
    if not _is_file(path) or path.is_relative_to(FOLDER) or is_hosted:
        return None
    # The deepspeed launcher adds the working folder to PYTHONPATH.
    added = (str(folder),) if program.launcher == "deepspeed" else ()
    return Entry(str(path), (str(path.parent), *added, *roots), is_script=True)


def _reward_file(config: Config, roots: tuple[str, ...]) -> Iterator[Entry]:
    file, name = named_reward(config)
    if _is_file(path := config.home_path(file)):
        option = config.name(Role.REWARD_FILE)
        yield Entry(str(path), roots, functions=(name,), option=option, is_reward=True)


def _reward_modules(config: Config, roots: tuple[str, ...]) -> Iterator[Entry]:
    """TRL's own scripts import `module.function`."""
    functions: dict[str, list[str]] = {}
    for text in config.texts("reward_funcs") if own_script(config.settings.command) else ():
        module, _, name = text.rpartition(".")
        if _DOTTED_NAME.fullmatch(module):
            functions.setdefault(module, []).append(name)
    for module, names in functions.items():
        yield Entry(module, roots, functions=tuple(names), option="reward_funcs", is_reward=True)


def _plugins(config: Config, roots: tuple[str, ...]) -> Iterator[Entry]:
    """ms-swift puts a plugin's folder first on the search path, and not the working folder."""
    for text in config.texts(Role.PLUGINS):
        from ...frameworks.swift.reward_rules import used_reward_classes  # slow to load

        if _is_file(path := config.home_path(text)):
            classes = used_reward_classes(config, path)
            methods = (
                f"{name}.{method}" for name in classes for method in ("__init__", "__call__")
            )
            yield Entry(
                str(path),
                (str(path.parent), *roots),
                functions=tuple(methods),
                option=config.name(Role.PLUGINS),
                is_reward=bool(classes),
            )


def _imported_classes(config: Config, roots: tuple[str, ...]) -> Iterator[Entry]:
    for option in config.spec.code_options:
        text = str(config.maybe(option) or "")
        module, _, name = text.partition(":")
        if text.endswith(".py") and _is_file(config.path(text)):
            yield Entry(str(config.path(text)), roots, option=option)
        elif name and _DOTTED_NAME.fullmatch(module) and not name.startswith("//"):
            taken = name if name.isidentifier() else ""  # anything else is a registered id
            yield Entry(module, roots, functions=(f"{name}.__init__",), taken=taken, option=option)


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (never raises)
