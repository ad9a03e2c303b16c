"""Lets the user overrule detection, and have a command count as some framework's."""

from dataclasses import replace

from ...triage.core.errors import UserError
from ..settings import Settings
from . import framework_of, frameworks
from .base import Command, Framework

# These take whatever no other adapter claims, so choosing one says nothing about the program.
_FALLBACKS = {"script", "command"}


def is_fallback(framework: Framework) -> bool:
    return framework.id in _FALLBACKS


def detected(settings: Settings) -> Framework:
    """Returns the framework that the settings would have if the user had chosen none."""
    return framework_of(replace(settings, framework=None))


def readers(command: Command) -> list[Framework]:
    """Returns the frameworks that the command can be treated as."""
    return [item for item in frameworks().values() if item.can_read(command)]


def treated_as(settings: Settings, framework_id: str) -> Settings:
    """Raises a UserError if there is no such framework, or if it cannot read the command."""
    framework = frameworks().get(framework_id)
    if not framework:
        raise UserError(f"The frameworks are {', '.join(frameworks())}; not {framework_id!r}.")
    if not framework.can_read(settings.command):
        others = ", ".join(item.id for item in readers(settings.command))
        raise UserError(
            f"{framework.title} cannot read this command. It can be treated as: {others}."
        )
    return replace(settings, framework=framework_id)


def kept_with(settings: Settings, framework: Framework) -> Settings:
    """Keeps settings that were made for a framework with it, even if their script is missing."""
    if is_fallback(framework) or framework_of(settings) is framework:
        return settings
    return replace(settings, framework=framework.id)
