"""Builds the Config of some settings, which is the one way to ask for an option's value."""

from collections.abc import Hashable
from dataclasses import replace
from functools import cache, lru_cache
from typing import Literal

from ...triage.core.errors import UserError
from ...triage.core.known_options import KnownOptions, Option
from ...triage.core.roles import Role
from ..options.by_name import OptionsByName
from ..options.config import Config
from ..options.config_files import IndentedWithTabs, UnreadableConfig
from ..options.releases import ANY_RELEASE, ReleaseRange
from ..options.schema import Schema, Unrunnable
from ..options.tab_indents import tab_finding
from ..settings import Settings
from ..settings.companion_references import with_example_ports
from ..settings.containers import container_in
from . import framework_of
from .base import Framework
from .own_program import OwnProgram

# `command` reads nothing of this machine, as for a pasted log. `files` adds the config files that
# the command names. `installed` adds the installed version's defaults, and may start a probe.
Depth = Literal["command", "files", "installed"]


class Resolver:
    """Resolves variants of one run's settings, and looks up the installed options only once."""

    def __init__(self, depth: Depth = "installed", releases: ReleaseRange = ANY_RELEASE) -> None:
        self._depth, self._releases = depth, releases
        self._schemas: dict[Hashable, Schema] = {}

    def __call__(self, settings: Settings) -> Config:
        framework, command = framework_of(settings), settings.command
        reads_files = self._depth != "command"
        syntax = framework.syntax_of(settings) if reads_files else framework.syntax(command)
        words = with_example_ports(settings).command[framework.options_start(command) :]
        config = Config(settings, self._schema(framework, settings), framework.spec, syntax, words)
        for name in framework.config_file_names(command) if reads_files else ():
            try:
                config.files.append(config.read_file(name))
            except UnreadableConfig as error:
                earlier = len(config.problems)
                framework.without_file(config, name, error)
                if isinstance(error, IndentedWithTabs):
                    config.problems[earlier:] = [tab_finding(settings.folder, name, error.line)]
            else:
                framework.read_file(config, config.files[-1])
        if settings.log_origin:
            config.file_values |= settings.log_origin.values
        framework.read(config)
        use_variant(config, framework.variant(config))
        return config

    def _schema(self, framework: Framework, settings: Settings) -> Schema:
        assumed = framework.assumed_schema(settings.command)
        if self._depth != "installed":
            origin, schema = settings.log_origin, self._within_releases(assumed)
            return _with_defaults_of(schema, origin and origin.confirmed)
        if container_in(settings.command) and not isinstance(framework, OwnProgram):
            return assumed  # the version that this machine has is not the image's
        key = (framework.id, framework.schema_key(settings.command))
        if key not in self._schemas:
            try:
                self._schemas[key] = framework.discover(settings)
            except UserError as error:
                is_unrunnable = isinstance(error, Unrunnable)
                self._schemas[key] = replace(
                    assumed, why_partial=str(error), is_unrunnable=is_unrunnable
                )
        return self._schemas[key]

    def _within_releases(self, assumed: Schema) -> Schema:
        """Keeps each answer, since the rules' results are remembered by their schema."""
        if self._releases == ANY_RELEASE:
            return assumed
        if assumed not in self._schemas:
            self._schemas[assumed] = assumed.within(self._releases)
        return self._schemas[assumed]


@lru_cache(maxsize=16)
def _with_defaults_of(schema: Schema, names: frozenset[str] | None) -> Schema:
    """Returns the schema with only these options' defaults. None keeps them all."""
    if names is None:
        return schema
    return replace(schema, defaults={k: v for k, v in schema.defaults.items() if k in names})


def resolve(settings: Settings, depth: Depth = "installed") -> Config:
    return Resolver(depth)(settings)


def use_variant(config: Config, variant: str | None) -> None:
    """Gives each role the option that plays it in this version and variant."""
    framework = framework_of(config.settings)
    roles: dict[Role, str] = {}
    for role, names in _candidates(framework, variant).items():
        there = (name for name in names if not config.schema.releases.lacks(name))
        if name := next((name for name in there if framework.plays_role(config, name, role)), None):
            roles[role] = name
    config.roles, config.variant = roles, variant


@cache
def _candidates(framework: Framework, variant: str | None) -> dict[Role, list[str]]:
    """Returns each role's names without a flag's dashes, followed by their older names."""
    older = {item.name: item.older for item in framework.fields}
    candidates: dict[Role, list[str]] = {}
    for role, written in framework.role_candidates(variant).items():
        names = [name.lstrip("-") for name in written]
        candidates[role] = [*names, *(old for name in names for old in older.get(name, ()))]
    return candidates


def known_options(config: Config) -> KnownOptions:
    """Returns the options in the form that signatures read."""
    program, options = OptionsByName(config), dict[Role, Option]()
    for role, name in config.roles.items():
        linked = tuple(
            other
            for other in config.spec.linked_options.get(role, ())
            if config.has(other) or not config.schema.is_complete
        )
        options[role] = replace(program.described(name), linked=linked)
    origin, env = config.settings.log_origin, config.settings.env
    framework = origin.framework if origin else framework_of(config.settings).id
    return KnownOptions(framework, options, env, variant=config.variant, program=program)
