"""Adapts ms-swift's training subcommands."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ....triage.core.roles import Role
from ...options.config import Config
from ...options.config_files import ENDINGS, ConfigFile
from ...options.schema import Schema
from ...settings import Settings
from ...settings.syntax import Flags, Syntax
from ..base import Changes, Command, Framework

if TYPE_CHECKING:
    from ....triage.core.findings import Finding
    from ..memory import Estimate
    from ..model_shapes import Model
    from ..points import ConsoleReader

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
        return Flags(self.spec.lists)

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
        return first or list(filter(None, [self.argument(command, "config")]))

    def read_file(self, config: Config, file: ConfigFile) -> None:
        from .options import read_file

        read_file(self, config, file)

    def has_known_defaults(self, command: Command) -> bool:
        return not self.config_file_names(command)

    def run_name(self, config: Config) -> str:
        method = config.get("rlhf_type" if config.is_set("rlhf_type") else "subcommand")
        return f"{method}-{Path(str(config.maybe(Role.MODEL) or 'swift')).name}"

    def schema_key(self, command: Command) -> Hashable:
        return self.head(command)["subcommand"]

    def discover(self, settings: Settings) -> Schema:
        from .options import discover

        return discover(self, settings, ARGUMENT_CLASSES[self.head(settings.command)["subcommand"]])

    def read(self, config: Config) -> None:
        from .options import read

        read(self, config)

    def findings(self, config: Config) -> Iterable[Finding]:
        from .rules import RULES

        return RULES.findings(config)

    def modules(self, config: Config) -> Sequence[str]:
        is_grpo = config.maybe("rlhf_type") == "grpo" and config.schema.is_since(4, 6)
        return ["swift", *(["msgspec"] if is_grpo else [])]

    def estimate_memory(self, config: Config, model: Model, capacity: int | None) -> Estimate:
        from .memory import estimate_trainer_memory

        return estimate_trainer_memory(config, model, capacity)

    def console_reader(self) -> ConsoleReader:
        from ..hf_trainer import TrainerReader

        return TrainerReader()


FRAMEWORK = Swift()
