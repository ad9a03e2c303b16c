"""ms-swift's training subcommands."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ...adapter import Changes, Command, Framework
from ...options.config import Config
from ...options.config_files import ENDINGS, ConfigFile
from ...options.schema import Schema
from ...settings import Settings
from ...syntax import Flags, Syntax

if TYPE_CHECKING:
    from ....triage.findings import Finding

ARGUMENT_CLASSES = {"sft": "SftArguments", "rlhf": "RLHFArguments", "pt": "PretrainArguments"}


class Swift(Framework):
    id = "swift"
    title = "ms-swift"
    position = 30
    start = ("swift", "sft")

    def options_start(self, command: Command) -> int | None:
        for at, word in enumerate(command[1:], 1):
            if word in ARGUMENT_CLASSES and Path(command[at - 1]).name == "swift":
                return at + 1
        return None

    def syntax(self, command: Command) -> Syntax:
        return self._flags

    @cached_property
    def _flags(self) -> Flags:
        return Flags(self.data["lists"])

    def head(self, command: Command) -> Mapping[str, str]:
        return {"subcommand": command[(self.options_start(command) or 2) - 1]}

    def with_head(self, command: Command, changes: Changes) -> Command:
        start, new = self.options_start(command), changes["subcommand"]
        if not start or not new or new not in ARGUMENT_CLASSES:
            return command
        return (*command[: start - 1], new, *command[start:])

    def config_file_names(self, command: Command) -> list[str]:
        """The file comes first among the arguments, or after `--config` before ms-swift 4."""
        first = [
            word for word in command[self.options_start(command) :][:1] if word.endswith(ENDINGS)
        ]
        return first or list(filter(None, [self.given(command, "config")]))

    def read_file(self, config: Config, file: ConfigFile) -> None:
        from .reading import read_file

        read_file(self, config, file)

    def has_known_defaults(self, command: Command) -> bool:
        return not self.config_file_names(command)

    def run_name(self, command: Command) -> str:
        method = self.given(command, "rlhf_type") or self.head(command)["subcommand"]
        return f"{method}-{Path(self.value(command, 'model') or 'swift').name}"

    def schema_key(self, command: Command) -> Hashable:
        return self.head(command)["subcommand"]

    def discover(self, settings: Settings) -> Schema:
        from .reading import discover

        return discover(self, settings)

    def read(self, config: Config) -> None:
        from .reading import read

        read(self, config)

    def findings(self, config: Config) -> Iterable[Finding]:
        from .rules import RULES

        return RULES.findings(config)

    def modules(self, config: Config) -> list[str]:
        is_grpo = config.maybe("rlhf_type") == "grpo" and config.schema.is_since(4, 6)
        return ["swift", *(["msgspec"] if is_grpo else [])]


FRAMEWORK = Swift()
