"""Reads the config files of programs that no adapter knows by name."""

import re

from ...triage.core.roles import Role
from ..options.config import Config
from ..options.config_files import ENDINGS, ConfigFile, NotAConfig, UnreadableConfig
from .base import Command, Framework

_NAMES_A_CONFIG = re.compile(r"(?i)config|cfg|recipe|yaml|args|params|opt$")
_NAMES_ANOTHER_FILE = re.compile(
    r"(?i)deepspeed|^ds[_-]|fsdp|accelerate|model|token|peft|lora|data|-name"
)
_INPUTS = {Role.MODEL, Role.TRAIN_FILES, Role.VAL_FILES}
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

    def plays_role(self, config: Config, name: str, role: Role) -> bool:
        """Goes by the option's name alone, and so only where the program is seen to take it."""
        field = config.schema.fields.get(name)
        if role in _INPUTS:  # in a config file, such a key often holds a class's name, and no path
            return field is not None or config.is_given(name)
        return config.is_set(name) or bool(field and field.group)

    def without_file(self, config: Config, name: str, error: UnreadableConfig) -> None:
        """Gives no finding, since the argument may be something else than a config."""
        if not isinstance(error, NotAConfig):
            config.unread.append(f"`{name}` cannot be read. {error}")


def _names_a_config(option: str, name: str) -> bool:
    if not option or option in _SHORT_FLAGS:
        return "://" not in name
    option = option.lstrip("-+")
    return bool(_NAMES_A_CONFIG.search(option)) and not _NAMES_ANOTHER_FILE.search(option)
