"""Guesses which option was meant."""

from functools import lru_cache

from ...triage.core.near_misses import closest
from .schema import Schema


@lru_cache(maxsize=256)
def meant_option(name: str, schema: Schema) -> str | None:
    """Returns a misspelling among its neighbours, else the same name in the likeliest other
    section.
    """
    section, _, leaf = name.rpartition(".")
    parts = [(known, *known.rpartition(".")[::2]) for known in schema.fields]
    neighbours = {own: known for known, parent, own in parts if parent == section}
    if near := closest(leaf, neighbours, 0.8):
        return neighbours[near]
    namesakes = [known for known, _, own in parts if own == leaf]
    if moved := closest(name, namesakes, 0.7):
        return moved
    near = closest(leaf, neighbours, 0.7)
    return neighbours[near] if near else closest(name, namesakes, 0)
