"""Finds the command in a log that may hold one, and the adapter that reads it."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ....triage.core.framework_facts import detect_framework, framework_facts
from ....triage.core.roles import Role
from ....triage.parsing.log import Log
from ...frameworks import frameworks
from ...frameworks.base import Command, Framework, working_folder
from ...frameworks.resolver import resolve, use_variant
from ...options.config import Config
from ...settings import LogOrigin, Settings
from ...settings.launchers import started
from ...settings.secret_placeholders import without_secrets
from .choice import Chooser
from .dumps import dumps_in
from .from_dump import OwnedDump, changed_values, dumped_command, owned
from .launchers import announced_commands, failed_commands
from .own_lines import spoken_lines
from .prompts import typed_in
from .sightings import HYDRA, Sighting, adapter_named_by, options_of
from .traces import traced_commands
from .words import has_missing_options, with_short_lists

_GENERIC = {"script", HYDRA, "command"}  # these adapters know no option beforehand
_FEWEST_KNOWN_OPTIONS = 3  # that show a script to take a framework's options


def shown_config(log: Log, listed: Command | None) -> Config | None:
    """`listed` is the command that an adapter recovered by itself, from a failure's report."""
    spoken, chooser = spoken_lines(log), Chooser(log)
    sightings = [
        *traced_commands(log.lines, spoken),
        *typed_in(log.lines, spoken),
        *announced_commands(log.lines, spoken),
        *failed_commands(log, spoken, listed),
    ]
    sighting = chooser.command(sightings)
    dump = chooser.dump(list(filter(None, map(owned, dumps_in(log.lines, spoken)))), sighting)
    sighting = sighting or (dump and dumped_command(dump, log))
    if not sighting:
        return None
    return _config(replace(sighting, command=with_short_lists(sighting.command)), dump, log)


def _config(sighting: Sighting, dump: OwnedDump | None, log: Log) -> Config:
    command, adapter = sighting.command, _adapter(sighting, dump, log)
    origin = LogOrigin(adapter.id, _framework_for_advice(adapter, command, log))
    folder = str(Path(working_folder(), sighting.folder))
    settings = Settings(command, folder, env=sighting.env, trusted="none", log_origin=origin)
    config = resolve(without_secrets(settings), "command")
    printed: Mapping[str, Any] = {}
    if dump and not dump.is_of_flags and adapter.id not in _GENERIC:
        printed = dump.dump.values
        origin = origin._replace(values=changed_values(dump._replace(framework=adapter), config))
    if has_missing_options(options_of(command)):
        origin = origin._replace(confirmed=frozenset(printed))
    config = resolve(replace(config.settings, log_origin=origin), "command")
    use_variant(config, config.variant or adapter.spec.variant_in(log.text))
    if origin.framework and origin.framework not in frameworks():
        config.roles = _roles_without_an_adapter(origin.framework, config)
    return config


def _adapter(sighting: Sighting, dump: OwnedDump | None, log: Log) -> Framework:
    """Goes by the command and the log, since the script's source is on another machine."""
    command, known = sighting.command, frameworks()
    if named := adapter_named_by(command):
        return named
    if sighting.adapter and sighting.adapter != HYDRA:
        return known[sighting.adapter]
    if dump and dump.framework.can_read(command) and dump.framework.reads_only_its_file(command):
        return dump.framework
    for shown in (dump and dump.framework, known.get(log.framework or "")):
        if shown and _takes_its_options(shown, command):
            return shown
    return known[sighting.adapter or "script"] if started(command) else known["command"]


def _takes_its_options(framework: Framework, command: Command) -> bool:
    """A script that uses a framework may still have a parser of its own."""
    if not framework.can_read(command):
        return False
    names = (item.name for item in framework.fields if item.place == "option")
    given = sum(framework.argument(command, name) is not None for name in names)
    return given >= _FEWEST_KNOWN_OPTIONS


def _framework_for_advice(adapter: Framework, command: Command, log: Log) -> str | None:
    """Returns None where the advice should name the options of the library in the traceback."""
    if adapter.id not in _GENERIC:
        return adapter.id
    named = detect_framework(" ".join(command[: len(command) - len(options_of(command))]))
    if named and named not in frameworks():
        return named
    return None if log.framework else adapter.id


def _roles_without_an_adapter(framework: str, config: Config) -> dict[Role, str]:
    """Takes the names of the release whose options the command has more of."""
    facts = framework_facts()[framework]
    newer = {role: names[0].lstrip("-") for role, names in facts.role_candidates(None).items()}
    older = newer | {role: name.lstrip("-") for role, name in facts.older_roles.items()}
    return max(newer, older, key=lambda roles: sum(map(config.is_given, roles.values())))
