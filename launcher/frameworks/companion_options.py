"""Reads and changes a companion's options, and gives it the values of the trainer's.

Among a fix's changes, `companion:NAME.OPTION` is an option of a companion,
`companion:NAME.env.VARIABLE` one of its variables, and `companion:NAME.ready-timeout` its
time limit.
"""

from collections.abc import Mapping
from dataclasses import replace

from ...triage.core.errors import UserError
from ...triage.core.roles import Role
from ..options.config import Config
from ..options.values import guessed, shown
from ..settings import Settings
from ..settings.companion import Companion, parse_seconds
from ..settings.companion_references import companion_texts, option_names, with_options
from ..settings.companion_views import companion_named, own_settings, with_companion, with_texts
from ..settings.syntax import Flags
from . import framework_of
from .base import Changes
from .resolver import resolve
from .servers import known_server

TIME_LIMIT = "ready-timeout"
VARIABLE = "env."

COMPANION_PREFIX = "companion:"


def key_for(companion: Companion, option: str) -> str:
    return f"{COMPANION_PREFIX}{companion.name}.{option}"


def _target(settings: Settings, key: str) -> tuple[Companion, str]:
    name, _, option = key.removeprefix(COMPANION_PREFIX).partition(".")
    if not option:
        raise UserError(f"A companion's option is {COMPANION_PREFIX}NAME.OPTION; not {key!r}.")
    return companion_named(settings, name), option


def companion_config(settings: Settings, companion: Companion) -> Config:
    """Returns the values of the companion's own options, with the roles of a known server."""
    config = resolve(own_settings(settings, companion), "command")
    if server := known_server(companion.command):
        spelled = {name.replace("_", "-"): name for name in config.given}

        def own(name: str) -> str:
            return spelled.get(name.replace("_", "-"), name)

        config.roles = {**config.roles, **{role: own(name) for role, name in server.roles.items()}}
        defaults = {own(name): guessed(text) for name, text in server.defaults.items()}
        config.schema = replace(config.schema, defaults={**config.schema.defaults, **defaults})
        if server.roles:
            config.syntax = Flags()
    if companion.gpus:
        config.given[Role.GPU_COUNT.value] = len(companion.gpus)
        config.roles = {**config.roles, Role.GPU_COUNT: Role.GPU_COUNT.value}
    return config


def written_for_companion(settings: Settings, key: str) -> str | None:
    """Returns the value that a change with this key would replace."""
    companion, option = _target(settings, key)
    if option == TIME_LIMIT:
        return f"{companion.ready_seconds:g}"
    if option.startswith(VARIABLE):
        return own_settings(settings, companion).env.get(option.removeprefix(VARIABLE))
    return companion_config(settings, companion).written(option)


def with_companion_changes(settings: Settings, changes: Changes) -> Settings:
    for key, text in changes.items():
        settings = with_companion(settings, _changed(settings, *_target(settings, key), text))
    return settings


def _changed(settings: Settings, companion: Companion, option: str, text: str | None) -> Companion:
    if option == TIME_LIMIT:
        return replace(companion, ready_seconds=parse_seconds(text or ""))
    if option.startswith(VARIABLE):
        env = {**companion.env, option.removeprefix(VARIABLE): text}
        return replace(
            companion, env={name: item for name, item in env.items() if item is not None}
        )
    config = companion_config(settings, companion)
    framework = framework_of(config.settings)
    command = framework.with_options(companion.command, {option: text}, config.syntax)
    return replace(companion, command=command)


def trainers_values(config: Config) -> Mapping[str, str | None]:
    """Returns the value for each `<option:A|B>`, which is that of the first option that has one."""
    values: dict[str, str | None] = {}
    for reference in option_names(companion_texts(config.settings)):
        spelled = {config.syntax.key(name): name for name in config.all_names()}
        names = (spelled.get(config.syntax.key(name), name) for name in reference.split("|"))
        values[reference] = next(filter(None, (shown(config.maybe(name)) for name in names)), None)
    return values


def with_trainers_options(settings: Settings) -> Settings:
    """Fills in each `<option:NAME>`, or raises a UserError if the trainer has no value for one."""
    if not option_names(companion_texts(settings)):
        return settings
    values: dict[str, str] = {}
    for reference, value in trainers_values(resolve(settings)).items():
        if value is None:
            raise UserError(
                f"A companion takes the trainer's option {reference.replace('|', ' or ')}, "
                "which has no value. Set it."
            )
        values[reference] = value
    companions = (
        with_texts(item, lambda text: with_options(text, values)) for item in settings.companions
    )
    return replace(settings, companions=tuple(companions))
