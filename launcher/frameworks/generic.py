"""Reads the config files of programs that no adapter knows by name."""

import re

from ..adapter import Command, Framework
from ..options.config import Config
from ..options.config_files import ENDINGS, ConfigFile

_NAMES_A_CONFIG = re.compile(r"(?i)config|cfg|recipe|yaml|args|params|opt$")
_FOR_A_LIBRARY = re.compile(r"(?i)deepspeed|^ds[_-]|fsdp|accelerate|model|token|peft|lora|data")
_SHORT_FLAGS = {"-c", "-f", "-opt", "-config", "-cfg"}


class GenericFramework(Framework):
    """Such a program may let its file win over an argument, so only an edited file is certain."""

    arguments_override_files = False

    def config_file_names(self, command: Command) -> list[str]:
        words = command[self.options_start(command) :]
        names: list[str] = []
        for before, word in zip(("", *words), words, strict=False):
            option, _, name = word.rpartition("=")
            if not option and before.startswith("-") and "=" not in before:
                option = before
            if name.endswith(ENDINGS) and " " not in option and _names_a_config(option, name):
                names.append(name)
        return names

    def read_file(self, config: Config, file: ConfigFile) -> None:
        config.has_interpolation = True
        super().read_file(config, file)

    def without_file(self, config: Config, name: str, why: str) -> None:
        """Gives no finding, since the argument may be something else than a config."""
        config.unread.append(f"`{name}` cannot be read. {why}")


def _names_a_config(option: str, name: str) -> bool:
    if not option or option in _SHORT_FLAGS:
        return "://" not in name
    option = option.lstrip("-+")
    return bool(_NAMES_A_CONFIG.search(option)) and not _FOR_A_LIBRARY.search(option)
