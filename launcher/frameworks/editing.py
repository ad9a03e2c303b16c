"""Changes options wherever their values are held: in arguments, or in copies of config files."""

import shlex
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ...triage.core.errors import UserError
from ..host.documents import parse_document
from ..options.config_edits import Edit
from ..options.config_files import ConfigFile, UnreadableConfig, leaves, read_config_file
from ..options.deepspeed_file import KEY_PREFIX, deepspeed_file
from ..options.tab_indents import WIDTH_PREFIX, with_spaces
from ..options.values import guessed, shown
from ..settings import Settings
from ..settings.syntax import Flags, Syntax
from . import framework_of
from .base import Changes, Command
from .companion_options import COMPANION_PREFIX, with_companion_changes
from .resolver import resolve


class Edited(NamedTuple):
    settings: Settings
    arguments: Changes  # the part of the changes that arguments and variables made
    copies: list[Path]  # of config files, which made the rest


def with_changes(settings: Settings, changes: Changes, in_files: Collection[str] = ()) -> Edited:
    """Makes each change by an argument where the program allows that, and else in a copy.

    It raises a UserError if a file that must change cannot be copied.
    """
    if any(name.startswith(COMPANION_PREFIX) for name in changes):
        return _with_companions_changed(settings, changes, in_files)
    copies: list[Path] = []
    for key in [key for key in changes if key.startswith(WIDTH_PREFIX)]:
        name = key.removeprefix(WIDTH_PREFIX)
        copies.append(_copy(with_spaces(settings.folder, name, int(changes[key] or 0)), []))
        settings = replace(settings, command=with_file(settings.command, name, str(copies[-1])))
        changes = {other: text for other, text in changes.items() if other != key}
    if any(name.startswith(KEY_PREFIX) for name in changes):
        option, copy = _deepspeed_copy(settings, changes)
        others = {name: text for name, text in changes.items() if not name.startswith(KEY_PREFIX)}
        changes, copies = {**others, option: str(copy)}, [*copies, copy]
    if changes and settings.log_origin and _reads_only_its_file(settings):
        raise UserError("The program takes its options from a config file that the log only names.")
    router = _Router(settings, in_files)
    router.route(changes)
    edited = router.framework.edited(settings, router.arguments)
    for file, edits in router.file_edits.items():
        copies.append(_copy(file, edits))
        edited = replace(edited, command=with_file(edited.command, file.name, str(copies[-1])))
    return Edited(edited, router.arguments, copies)


def _reads_only_its_file(settings: Settings) -> bool:
    return framework_of(settings).reads_only_its_file(settings.command)


def _with_companions_changed(
    settings: Settings, changes: Changes, in_files: Collection[str]
) -> Edited:
    theirs = {name: text for name, text in changes.items() if name.startswith(COMPANION_PREFIX)}
    trainers = {name: text for name, text in changes.items() if name not in theirs}
    edited = with_changes(settings, trainers, in_files)
    return edited._replace(settings=with_companion_changes(edited.settings, theirs))


def with_file(command: Command, old: str, new: str) -> Command:
    """Returns the command with another file in the place of one that it names."""

    def replaced(word: str) -> str:
        names_it = word == old or word.endswith(f"={old}")
        return word.removesuffix(old) + new if names_it else word

    return tuple(map(replaced, command))


class _Router:
    """Sorts changes into arguments and edits of files."""

    def __init__(self, settings: Settings, in_files: Collection[str]) -> None:
        self.framework, self._command = framework_of(settings), settings.command
        self.arguments: dict[str, str | None] = {}
        self.file_edits: dict[ConfigFile, list[Edit]] = {}
        self._files, self._in_files = list(_readable_files(settings)), in_files
        self._syntax = self.framework.syntax(self._command)

    def route(self, changes: Changes) -> None:
        removed: tuple[ConfigFile, str, Any] | None = None  # by the change before this one
        for name, text in changes.items():
            is_in_command = self.framework.is_head(name) or self.framework.is_variable(name)
            holders = [] if is_in_command else list(self._holders(name))
            is_given = self.framework.argument(self._command, name) is not None
            if text is None:  # no argument can take a key out of a file
                edits = [(file, Edit(key, removes=True)) for file, key, _ in holders]
            elif is_in_command:
                edits = []
            elif removed and not holders and not is_given:
                file, key, old = removed
                self.file_edits[file].remove(Edit(key, removes=True))
                value = _file_value(text, old, self._syntax)
                edits = [(file, Edit(key, value, new_name=name.lstrip("+")))]
            else:
                edits = self._edits_that_set(name, text, holders)
            for file, edit in edits:
                self.file_edits.setdefault(file, []).append(edit)
            if is_given or not edits:
                self.arguments[name] = text
            removed = holders[-1] if text is None and holders and not is_given else None

    def _edits_that_set(
        self, name: str, text: str, holders: list[tuple[ConfigFile, str, Any]]
    ) -> list[tuple[ConfigFile, Edit]]:
        if self._files and self.framework.reads_only_its_file(self._command):
            holders = holders or [(self._files[-1], name, None)]
        elif self.framework.arguments_override_files and name not in self._in_files:
            return []
        return [
            (file, Edit(key, _file_value(text, old, self._syntax))) for file, key, old in holders
        ]

    def _holders(self, name: str) -> Iterator[tuple[ConfigFile, str, Any]]:
        """Yields each file that sets an option, with its key and its value there."""
        wanted = self._syntax.key(name)

        def is_wanted(key: str) -> bool:
            return self._syntax.key(key) == wanted

        for file in self._files:
            for key, value in leaves(file.content, is_option=is_wanted):
                if is_wanted(key):
                    yield file, key, value


def _readable_files(settings: Settings) -> Iterator[ConfigFile]:
    if settings.log_origin:
        return
    for name in framework_of(settings).config_file_names(settings.command):
        with suppress(UnreadableConfig):
            yield read_config_file(settings.folder, name)


def _file_value(text: str, old: Any, syntax: Syntax) -> Any:
    """Returns what a file must hold to mean the same as an argument's text."""
    if text == Flags.BARE:
        return True
    if text == shown(old) and not isinstance(old, str):
        return old
    if text.startswith(("[", "{")):
        with suppress(UnreadableConfig):
            return parse_document(text)
    if isinstance(old, list) and isinstance(syntax, Flags):
        with suppress(ValueError):
            return list(map(guessed, shlex.split(text)))
    unquoted = syntax.unquote(text)
    return guessed(text) if unquoted == text else unquoted


def _deepspeed_copy(settings: Settings, changes: Changes) -> tuple[str, Path]:
    """Returns the option that names DeepSpeed's file, and an edited copy of that file."""
    if not (found := deepspeed_file(resolve(settings, "files"))):
        raise UserError("DeepSpeed's config file cannot be read.")
    edits = [
        Edit(name.removeprefix(KEY_PREFIX), _file_value(text or "", None, Flags()), text is None)
        for name, text in changes.items()
        if name.startswith(KEY_PREFIX)
    ]
    return found[0], _copy(found[1], edits)


def _copy(file: ConfigFile, edits: list[Edit]) -> Path:
    from ..options.config_copies import edited_copy  # slow to load, and seldom needed

    return edited_copy(file, edits)
