"""Reads the part of each framework's file that a log needs: markers, step lines and roles."""

from collections.abc import Mapping
from functools import cache

import msgspec

from ...resources import FOLDER
from .data_files import Table, read_data_file
from .roles import Role

# A role has one option, or several of which the first that exists counts.
RoleTable = dict[Role, str | tuple[str, ...]]


class Variant(Table, frozen=True):
    """Describes a mode with other options, such as verl on Megatron."""

    markers: tuple[str, ...]
    roles: RoleTable
    without: tuple[Role, ...] = ()


class FrameworkFacts(msgspec.Struct, frozen=True, kw_only=True):
    """Holds what diagnosis knows of a framework. docs/architecture.md explains each key."""

    order: int  # a fork comes before the framework that it shares paths and metrics with
    package: str | None = None
    distribution: str | None = None
    markers: tuple[str, ...] = ()
    step_lines: tuple[str, ...] = ()
    roles: RoleTable = msgspec.field(default_factory=RoleTable)
    variants: dict[str, Variant] = msgspec.field(default_factory=dict[str, Variant])
    older_roles: dict[Role, str] = msgspec.field(default_factory=dict[Role, str])  # for advice

    def variant_in(self, text: str) -> str | None:
        """Returns the variant whose markers a log or a command shows."""
        return _first_marked(self.variants, text)

    def role_candidates(self, variant: str | None) -> dict[Role, tuple[str, ...]]:
        """Returns the names that each role may have, the newest first."""
        table = dict(self.roles)
        if chosen := self.variants.get(variant or ""):
            table = {role: table[role] for role in table if role not in chosen.without}
            table |= chosen.roles
        return {role: (name,) if isinstance(name, str) else name for role, name in table.items()}


@cache
def framework_facts() -> dict[str, FrameworkFacts]:
    """Returns every framework's facts by its id, in their order."""
    ids = sorted(path.stem for path in (FOLDER / "frameworks").glob("*.toml"))
    facts = {id: read_data_file(f"frameworks/{id}.toml", FrameworkFacts) for id in ids}
    return dict(sorted(facts.items(), key=lambda item: item[1].order))


def detect_framework(text: str) -> str | None:
    """Returns the id of the framework that wrote a log."""
    return _first_marked(framework_facts(), text)


def _first_marked(choices: Mapping[str, FrameworkFacts | Variant], text: str) -> str | None:
    text = text.replace("\\", "/")
    for name, choice in choices.items():
        if any(marker in text for marker in choice.markers):
            return name
    return None
