"""Builds a command from the option values that a program printed."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ....triage.core.roles import Role
from ....triage.parsing.log import Log
from ...frameworks import frameworks
from ...frameworks.base import Dump, Framework
from ...frameworks.resolver import resolve
from ...options.by_name import OptionsByName
from ...options.config import Config
from ...options.spec import framework_spec
from ...settings import LogOrigin, Settings
from ...settings.syntax import Flags
from .launchers import script_start
from .sightings import Form, Sighting
from .words import OTHER_OPTIONS

_NAMESPACE = "Namespace"
_TRAINING_ROLES = (Role.LEARNING_RATE, Role.MICRO_BATCH)
# A launcher or the program sets these, and no user does.
_SET_BY_A_LAUNCHER = {"rank", "local_rank", "global_rank", "world_size"}


class OwnedDump(NamedTuple):
    dump: Dump
    framework: Framework

    @property
    def is_of_flags(self) -> bool:
        """Returns whether it holds what a script's own parser read, and so no other option."""
        return self.dump.name == _NAMESPACE


def owned(dump: Dump) -> OwnedDump | None:
    """Returns the dump with the adapter whose options it holds, unless it is not a training's."""
    if dump.name == _NAMESPACE:
        usual = framework_spec("script").role_candidates(None)
        trains = any(name in dump.values for role in _TRAINING_ROLES for name in usual[role])
        return OwnedDump(dump, frameworks()["script"]) if trains else None
    framework = next((item for item in frameworks().values() if item.has_printed(dump)), None)
    return framework and OwnedDump(dump, framework)


def changed_values(found: OwnedDump, config: Config) -> dict[str, Any]:
    """Returns the values of the options that the adapter knows, less those that are defaults."""
    schema, values = config.schema, found.dump.values
    if found.is_of_flags:
        return {name: value for name, value in values.items() if name not in _SET_BY_A_LAUNCHER}
    of_roles = (name for names in found.framework.role_candidates(None).values() for name in names)
    of_fields = (name for item in schema.fields.values() for name in (item.name, *item.older))
    changed: dict[str, Any] = {}
    for name in dict.fromkeys([*of_fields, *schema.defaults, *(n.lstrip("-") for n in of_roles)]):
        field = schema.fields.get(name)
        is_option = not field or (field.place == "option" and not field.is_derived)
        if is_option and name in values and not _is_default(name, values, config):
            changed[name] = values[name]
    return changed


def _is_default(name: str, values: Mapping[str, Any], config: Config) -> bool:
    fields = config.schema.fields.values()
    newest = next((item.name for item in fields if name in item.older), name)
    default = config.schema.defaults.get(name, config.schema.defaults.get(newest))
    if isinstance(default, str) and default.startswith("${"):  # it follows another option
        default = values.get(default[2:-1], config.maybe(name))
    return values[name] in (default, [default])


def dumped_command(found: OwnedDump, log: Log) -> Sighting:
    """Returns a command that ends in a mark, since no dump shows how the options were given."""
    framework = found.framework
    start = framework.start_for(log, found.dump) or script_start(log)
    origin = LogOrigin(framework.id, framework.id)
    config = resolve(Settings(start, log_origin=origin), "command")
    program, changes = OptionsByName(config), dict[str, str | None]()
    for name, value in changed_values(found, config).items():
        # A script's flag for a value that is off or empty is anyone's guess.
        is_off = value in (None, []) or (found.is_of_flags and (value is False or value == ""))
        if not is_off and not isinstance(value, dict):
            changes[name] = str(value) if isinstance(value, float) else program.spelled(name, value)
    lists = [name for name, value in found.dump.values.items() if isinstance(value, list)]
    syntax = Flags(lists) if found.is_of_flags else None
    command = (*framework.with_options(start, changes, syntax), OTHER_OPTIONS)
    return Sighting(found.dump.line, Form.REPORTED, command, adapter=framework.id)
