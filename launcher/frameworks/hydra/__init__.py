"""Adapts any program that has a `@hydra.main`, also one that trains with Lightning."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING

from ....triage.core.errors import UserError
from ....triage.core.roles import Role
from ...options.config import Config
from ...options.hydra_source import hydra_entry
from ...options.schema import Schema
from ...settings import Settings
from ...settings.syntax import Syntax
from ..base import Changes, Command
from ..own_program import OwnProgram
from .syntax import HydraArguments

if TYPE_CHECKING:
    from ....triage.core.findings import Finding

_INPUTS = {Role.MODEL, Role.TRAIN_FILES, Role.VAL_FILES}


class Hydra(OwnProgram):
    """Its rules and its discovery load on first use, since diagnosing a paste never needs them."""

    id = "hydra"
    title = "Hydra"
    position = 60
    start = ("python3", "train.py")

    def claims(self, settings: Settings) -> bool:
        source = self.source(settings)
        return source is not None and hydra_entry(source) is not None

    def syntax(self, command: Command) -> Syntax:
        return HydraArguments()

    def has_known_defaults(self, command: Command) -> bool:
        return False

    def schema_key(self, command: Command) -> Hashable:
        """An override without a dot may pick a config group, which changes the options."""
        start = self.options_start(command)
        words = (word for word in command[start:] if _may_change_options(word))
        return (self.head(command).get("script"), *words)

    def discover(self, settings: Settings) -> Schema:
        from .discovery import discover

        return discover(self, settings)

    def spelling(self, name: str, schema: Schema) -> str:
        script = schema.hydra_script
        if not script or script.error or name.startswith(("+", "~", "-", "hydra.", "hydra/")):
            return name
        exists = name in schema.defaults or name in schema.hydra.sections or name in script.chosen
        return name if exists or self.is_head(name) else f"+{name}"

    def edited(self, settings: Settings, changes: Changes) -> Settings:
        """Adds a key with `+`, and takes one out of the config files with `~`."""
        new = [name for name in changes if self.argument(settings.command, name) is None]
        try:
            schema = self.discover(settings) if new else None
        except UserError:
            schema = None
        spelled: dict[str, str | None] = {}
        for name, text in changes.items():
            if not schema or name not in new:
                spelled[name] = text
            elif text is not None:
                spelled[self.spelling(name, schema)] = text
            elif name in schema.defaults:
                spelled[f"~{name}"] = ""
        return super().edited(settings, spelled)

    def read(self, config: Config) -> None:
        from .overrides import read_overrides

        read_overrides(config, self.head(config.settings.command))

    def plays_role(self, config: Config, name: str, role: Role) -> bool:
        """In Hydra, `model` is usually a config group or a class's name, and no path."""
        return role not in _INPUTS and super().plays_role(config, name, role)

    def findings(self, config: Config) -> Iterable[Finding]:
        from ..lightning.trainer_rules import trainer_findings
        from .rules import hydra_findings

        yield from super().findings(config)
        yield from hydra_findings(config)
        yield from trainer_findings(config)


def _may_change_options(word: str) -> bool:
    key, equals, _ = word.partition("=")
    return not equals or "." not in key.partition("@")[0] or key.endswith(("_target_", "chdir"))


FRAMEWORK = Hydra()
