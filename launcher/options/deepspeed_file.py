"""Reads the JSON file that a `deepspeed` option names, whose keys no argument can override."""

from contextlib import suppress

from .config import Config
from .config_files import ConfigFile, UnreadableConfig

# Before a key of that file, this makes it an option's name.
KEY_PREFIX = "deepspeed:"
_OPTIONS = ("deepspeed", "deepspeed_config", "launcher:deepspeed_config_file")


def deepspeed_file(config: Config) -> tuple[str, ConfigFile] | None:
    """Returns the option that names the file, and the file."""
    for option in _OPTIONS:
        if isinstance(name := config.maybe(option), str) and name.endswith(".json"):
            with suppress(UnreadableConfig):
                return option, config.read_file(name)
    return None
