"""Adapts any program that no other adapter knows."""

from pathlib import Path

from ..settings import Settings
from ..settings.syntax import Syntax, usual_syntax
from .base import Command, working_folder
from .generic import GenericFramework


class AnyCommand(GenericFramework):
    id = "command"
    title = "Any command"
    position = 100

    def options_start(self, command: Command) -> int | None:
        return min(1, len(command))

    def syntax(self, command: Command) -> Syntax:
        return usual_syntax(command[1:])

    def new_settings(self, preset: str | None = None) -> Settings:
        return Settings((), working_folder())

    def program_name(self, command: Command) -> str:
        scripts = (Path(word).stem for word in command if word.endswith((".py", ".sh")))
        return next(scripts, Path(command[0]).name if command else "run")


FRAMEWORK = AnyCommand()
