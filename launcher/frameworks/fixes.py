"""Applies a fix to settings."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from ...triage.core.errors import UserError
from ...triage.core.findings import Fix
from ..options.by_name import OptionsByName
from ..options.config import Config
from ..options.deepspeed_file import KEY_PREFIX
from ..settings import Settings
from ..settings.containers import container_in
from .base import Command
from .companion_options import COMPANION_PREFIX, written_for_companion
from .editing import Edited, with_changes


def applied(settings: Settings, fix: Fix) -> Settings:
    """Returns the fixed settings, or raises a UserError if a config file cannot be copied."""
    if fix.script_command:
        edited = replace(settings, command=fix.script_command)
    else:
        edited = _edited(settings, fix).settings
    return replace(
        edited, command=_with_variables(edited.command, fix), env={**edited.env, **fix.env}
    )


def _edited(settings: Settings, fix: Fix) -> Edited:
    edited = with_changes(settings, fix.changes, fix.in_files)
    if edited.copies and container_in(settings.command):
        raise UserError("The container would not see an edited copy of its config file.")
    return edited


def _with_variables(command: Command, fix: Fix) -> Command:
    """Changes the variables in `env NAME=VALUE program` too, since those would win."""
    if container := container_in(command):
        return container.with_variables(command, fix.env)
    words = [f"{name}={fix.env.get(name, value)}" for name, value in env_assignments(command)]
    return (*command[:1], *words, *command[1 + len(words) :])


def env_assignments(command: Command) -> list[tuple[str, str]]:
    """Returns the variables that `env NAME=VALUE program` sets."""
    if not command or Path(command[0]).name != "env":
        return []
    words = (word.partition("=") for word in takewhile(lambda word: "=" in word, command[1:]))
    return [(name, value) for name, _, value in words]


def with_before_values(fix: Fix, config: Config) -> Fix:
    """Adds the values that the fix replaces, its complete command, and a config file's patch."""
    if fix.safety == "manual":
        return fix
    before = {name: _written(config, name.lstrip("+")) for name in fix.changes}
    before |= {name: config.settings.env.get(name) for name in fix.env}
    try:
        edited = _edited(config.settings, fix)
    except UserError as error:
        return as_manual(replace(fix, before=before), f"{error} Make this change in the file.")
    command = _with_variables(fix.script_command or edited.settings.command, fix)
    fix = replace(fix, before=before, command=command)
    if not edited.copies:
        return fix
    from ..options.config_copies import patch_for_original  # slow to load, and seldom needed

    note = (
        f"The run gets an edited copy of {' and '.join(copy.name for copy in edited.copies)}. "
        "The patch makes the same change in yours."
    )
    detail = fix.detail if note in fix.detail else f"{fix.detail} {note}".strip()
    return replace(fix, detail=detail, patch="".join(map(patch_for_original, edited.copies)))


def as_manual(fix: Fix, why: str) -> Fix:
    return replace(fix, detail=f"{fix.detail} {why}".strip(), safety="manual", command=None)


def distinct(fixes: Iterable[Fix]) -> tuple[Fix, ...]:
    """Keeps the first of the fixes that do the same. Manual ones differ by their titles."""
    by_effect: dict[object, Fix] = {}
    for fix in fixes:
        changes = frozenset({**fix.changes, **fix.env}.items())
        effect = (changes, fix.packages, None if changes else fix.resume)
        by_effect.setdefault(fix.title if fix.safety == "manual" else effect, fix)
    return tuple(by_effect.values())


def _written(config: Config, name: str) -> str | None:
    if name.startswith(COMPANION_PREFIX):
        return written_for_companion(config.settings, name)
    if name.startswith(KEY_PREFIX):
        option = OptionsByName(config).option(name)
        return option and option.value
    return config.written(name)
