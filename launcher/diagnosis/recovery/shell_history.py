"""Follows the variables and the folder of a shell through the commands that a log shows."""

import posixpath
import re

from ...frameworks.base import Command
from .sightings import Form, Sighting, may_train, without_lead_in

# These describe the other machine's installation, and would break a run on any other.
_OF_THE_MACHINE = re.compile(r"PATH|PS1|HOME|VIRTUAL_ENV.*|CONDA_.*|_.*")


class ShellHistory:
    def __init__(self) -> None:
        self._assigned: dict[str, str] = {}
        self._exported: set[str] = set()
        self._folders: list[str] = [""]  # the stack of `pushd`; empty is where it started
        self._previous: str = ""

    def take(self, words: Command, line: int, form: Form) -> Sighting | None:
        """Follows one command, and returns it if it may be the training."""
        own, command = without_lead_in(words)
        if not command:
            self._assigned |= own
        elif command[0] == "export" or command[:2] == ("declare", "-x"):
            self._export(command[1:])
        elif command[0] == "unset":
            self._exported -= set(command[1:])
        elif command[0] in {"cd", "pushd", "popd"}:
            self._change_folder(command)
        elif may_train(command):
            env = {name: text for name, text in self._assigned.items() if name in self._exported}
            env = {
                name: text
                for name, text in (env | own).items()
                if not _OF_THE_MACHINE.fullmatch(name)
            }
            return Sighting(line, form, command, env, self._folders[-1])
        return None

    def _export(self, words: Command) -> None:
        for name, has_value, text in (word.partition("=") for word in words):
            if "-n" in words:
                self._exported.discard(name)
            elif name.isidentifier():
                self._exported.add(name)
            if has_value:
                self._assigned[name] = text

    def _change_folder(self, command: Command) -> None:
        folders = self._folders
        if command[0] == "popd":
            self._folders = folders[:-1] or [""]
        elif command[1:] == ("-",):
            self._folders = [*folders[:-1], self._previous]
        else:
            new = posixpath.join(folders[-1], command[-1]) if command[1:] else ""
            kept = folders if command[0] == "pushd" else folders[:-1]
            self._folders = [*kept, new and posixpath.normpath(new)]
        self._previous = folders[-1]
