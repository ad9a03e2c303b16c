"""Decides which of two packages to move, and to which versions."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from ....triage.core.version_ranges import Direction, direction_into, is_within, joined
from .failure import Software
from .history import Lifetime
from .missing import Missing
from .parties import Parties, Party

if TYPE_CHECKING:
    from .declarations import Declaration


class Move(NamedTuple):
    party: Party
    limits: str  # empty where only the direction is known
    direction: Direction | None
    reason: str


class Verdict(NamedTuple):
    move: Move | None
    declared: list[Declaration]  # the ranges for the provider


def verdict_on(missing: Missing, parties: Parties, software: Software) -> Verdict:
    """A broken declaration counts most, then the name's history, then the shape of the call."""
    asker, provider = parties.asker, parties.provider
    # Where a subclass is out of date, the ranges that matter are those for its base.
    user, used = (provider, asker) if parties.is_override else (asker, provider)
    if not used or not used.package:
        return Verdict(None, [])
    version = software.versions.get(used.package)
    declared = _declared(user, used, software)
    needed = _needed(missing, parties, version)
    history = _history(missing, parties.lifetime) if needed and parties.lifetime else ""
    if broken := _broken(declared, version):
        limits = joined(broken.limits, needed) or broken.limits
        reason = f"{_asks(broken)} {history}".strip()
        return Verdict(Move(used, limits, direction_into(version, limits), reason), declared)
    if user and user.package and not user.is_checkout:
        own_version = software.versions.get(user.package)
        if broken := _broken(_declared(used, user, software), own_version):
            direction = direction_into(own_version, broken.limits)
            return Verdict(Move(user, broken.limits, direction, _asks(broken)), declared)
    if needed:
        limits = joined(needed, *(item.limits for item in declared))
        if limits is None:
            history += f" {_asks(declared[0])} None of those has what the code needs."
        limits = limits or needed
        return Verdict(Move(used, limits, direction_into(version, needed), history), declared)
    if parties.is_override and missing.form != "argument":
        reason = "A base class that passes more than its subclass takes is the newer of the two."
        return Verdict(Move(used, "", "downgrade", reason), declared)
    return Verdict(None, declared)


def _declared(by: Party | None, about: Party, software: Software) -> list[Declaration]:
    if not software.settings or not about.package or about.is_checkout:
        return []
    from .declarations import declarations  # slow to load

    return declarations(by, about.package, software)


def _broken(declared: list[Declaration], version: str | None) -> Declaration | None:
    return next((item for item in declared if is_within(version, item.limits) is False), None)


def _asks(declaration: Declaration) -> str:
    return f"{declaration.by} asks for `{declaration.package}{declaration.limits}`."


def _needed(missing: Missing, parties: Parties, version: str | None) -> str:
    """Returns the releases that the history says would do, unless the installed one is such."""
    if not (found := parties.lifetime):
        return ""
    limits = found.limits
    # A caller that leaves out a parameter needs a release without it, and so does a subclass
    # that refuses one.
    if (missing.form == "argument") != parties.is_override:
        limits = f"<={found.before}" if found.before else ""
    return "" if is_within(version, limits) else limits


def _history(missing: Missing, found: Lifetime) -> str:
    facts: list[str] = []
    if found.before:
        facts.append(f"is in {found.package} {found.first} and not yet in {found.before}")
    if found.after:
        facts.append(f"is still in {found.package} {found.last} and no longer in {found.after}")
    subject = f"`{missing.name}`" if missing.name else "That result"
    text = f"{subject} {', and it '.join(facts)}."
    if found.moved_to:
        text += f" In {found.after}, `{found.moved_to}` defines it."
    return text
