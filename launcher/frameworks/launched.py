"""Provides the base of the frameworks whose program is started by python or another launcher."""

from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path

from ...triage.core.data_files import read_data_file
from ...triage.core.roles import Role
from ..options.config import Config
from ..options.fields import Field
from ..settings import Settings
from ..settings.launchers import (
    FLAG_PREFIX,
    LAUNCHERS,
    launcher_values,
    started,
    with_launcher_values,
)
from .base import Changes, Command, Framework
from .launcher_gpus import GpuChoice, accelerate_choice, deepspeed_choice

_LAUNCHER_ROLES = {Role.GPU_COUNT: "processes", Role.PORT: "rendezvous_port", Role.SCRIPT: "script"}


@cache
def _launcher_fields() -> tuple[Field, ...]:
    return read_data_file("launchers.toml", dict[str, tuple[Field, ...]])["field"]


class LaunchedFramework(Framework):
    """Adds the launcher's fields and roles to those in the framework's file."""

    @cached_property
    def fields(self) -> tuple[Field, ...]:
        own = {item.name for item in self.spec.fields}
        return (*(item for item in _launcher_fields() if item.name not in own), *self.spec.fields)

    def options_start(self, command: Command) -> int | None:
        found = started(command)
        return found and found.options_start

    def is_named_by(self, command: Command) -> bool:
        return False

    def source(self, settings: Settings) -> Path | None:
        """Returns where the program's file would be, which need not exist."""
        found = started(settings.command)
        return found and found.source(settings.folder)

    def head(self, command: Command) -> Mapping[str, str]:
        found = started(command)
        return launcher_values(found) if found else {}

    def with_head(self, command: Command, changes: Changes) -> Command:
        return with_launcher_values(command, changes)

    def is_head(self, name: str) -> bool:
        return name.startswith(FLAG_PREFIX) or super().is_head(name)

    def role_candidates(self, variant: str | None) -> dict[Role, tuple[str, ...]]:
        own = super().role_candidates(variant)
        return own | {role: (*own.get(role, ()), name) for role, name in _LAUNCHER_ROLES.items()}

    def plays_role(self, config: Config, name: str, role: Role) -> bool:
        if name in {_LAUNCHER_ROLES[Role.PORT], _LAUNCHER_ROLES[Role.GPU_COUNT]}:
            return config.maybe("launcher", "python") != "python"
        return super().plays_role(config, name, role)

    def launcher_gpus(self, config: Config, present: int) -> GpuChoice | None:
        """Returns the GPUs that the launcher takes, whatever CUDA_VISIBLE_DEVICES says."""
        if config.maybe("launcher") == "accelerate":
            return accelerate_choice(config, FLAG_PREFIX, config.maybe("launcher:config_file"))
        if config.maybe("launcher") == "deepspeed":
            return deepspeed_choice(config, present)
        return None

    def program_name(self, command: Command) -> str:
        return Path(self.head(command).get("script", self.id)).name.removesuffix(".py")

    def modules(self, config: Config) -> Sequence[str]:
        # A config file may have a key of that name too.
        package = LAUNCHERS[self.head(config.settings.command).get("launcher", "python")].package
        return [*super().modules(config), *filter(None, [package])]
