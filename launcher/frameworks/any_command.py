"""Any program that no other adapter knows."""

from pathlib import Path

from ..adapter import Command, Framework, working_folder
from ..settings import Settings
from ..syntax import Flags, Overrides, Syntax


class AnyCommand(Framework):
    id = "command"
    is_fallback = True

    def options_start(self, command: Command) -> int | None:
        return min(1, len(command))

    def syntax(self, command: Command) -> Syntax:
        """Whichever style most of its options are in."""
        flags = Flags().split(command[1:])
        loose = [item.words[0] for item in flags if item.name is None]
        overrides = sum(item.name is not None for item in Overrides().split(loose))
        return Overrides() if overrides > len(flags) - len(loose) else Flags()

    def new_settings(self, preset: str | None = None) -> Settings:
        return Settings((), working_folder())

    def run_name(self, command: Command) -> str:
        scripts = (Path(word).stem for word in command if word.endswith((".py", ".sh")))
        return next(scripts, Path(command[0]).name if command else "run")


FRAMEWORK = AnyCommand()
