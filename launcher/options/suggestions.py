"""Guesses which option was meant, and never offers a similar name with another meaning."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from ...triage.core.near_misses import closest
from .schema import Schema

# Two names that have different words of one set are different options.
_CONTRASTS = (
    {"min", "max"},
    {"train", "val", "test"},
    {"train", "eval", "test"},
    {"prompt", "response", "completion"},
    {"actor", "critic", "ref", "reward", "rollout"},
    {"enable", "disable"},
    {"save", "load"},
)
# Such a word gives a name another unit or bound, so a name without it is another option.
_QUALIFIERS = {"per", "low", "high", "lower", "upper"}
_OTHER_PHASES = {"val", "eval", "test"}
# The section says what such an option means.
_SWITCHES = {"enable", "enabled"}


@lru_cache(maxsize=256)
def meant_option(name: str, schema: Schema) -> str | None:
    """Returns a misspelling among its neighbours, or else the same option in another section."""
    section, _, leaf = name.rpartition(".")
    parts = [(known, *known.rpartition(".")[::2]) for known in schema.fields]
    neighbours = {
        own: known for known, parent, own in parts if parent == section and not _differs(leaf, own)
    }
    namesakes = [known for known, _, own in parts if own == leaf]
    moved = _moved(name, namesakes)
    if moved and section and moved.startswith(f"{section}."):
        return moved  # the very name, in a subsection
    if near := closest(leaf, neighbours, 0.8):
        return neighbours[near]
    if moved:
        return moved
    near = closest(leaf, neighbours, 0.7)
    return neighbours[near] if near else None


def _differs(given: str, known: str) -> bool:
    """Returns whether the names' words show that they mean different things."""
    ours, theirs = (set(re.split(r"[_-]", name)) for name in (given, known))
    extra, missing = ours - theirs, theirs - ours
    if extra & _QUALIFIERS or (extra & _OTHER_PHASES and not missing):
        return True
    return any(extra & words and missing & words for words in _CONTRASTS)


def _moved(name: str, namesakes: Sequence[str]) -> str | None:
    """Returns the one namesake whose sections agree with those of the name, if there is one."""
    *sections, leaf = name.split(".")
    if leaf in _SWITCHES:
        namesakes = [known for known in namesakes if _holds(known.split(".")[-2:-1], sections[-1:])]
    deeper = [known for known in namesakes if _holds(known.split(".")[:-1], sections)]
    if deeper:
        return _only_shallowest(deeper)
    # A name of several words says by itself what it means, wherever the user put it.
    if "_" in leaf and len(namesakes) == 1 and not _differs(*map(_sections, (name, *namesakes))):
        return namesakes[0]
    same_parent = [known for known in namesakes if known.split(".")[-2:-1] == sections[-1:]]
    return same_parent[0] if len(same_parent) == 1 else None


def _sections(name: str) -> str:
    """Returns the sections as one name, without a top one that only groups the others."""
    sections = name.split(".")[:-1]
    return "_".join(sections[1:] or sections)


def _holds(known: Iterable[str], given: Sequence[str]) -> bool:
    """Returns whether the given sections, perhaps misspelt, are among the known ones in order."""
    rest = iter(known)
    return all(any(closest(section, [other], 0.8) for other in rest) for section in given)


def _only_shallowest(names: Sequence[str]) -> str | None:
    depth = min(name.count(".") for name in names)
    shallowest = [name for name in names if name.count(".") == depth]
    return shallowest[0] if len(shallowest) == 1 else None
