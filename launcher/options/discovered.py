"""Joins the options that were discovered with those that a framework's data file describes."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

from msgspec import structs

from .config import Config
from .fields import Field, FieldType
from .schema import Schema
from .values import guessed, shown, type_of


def discovered_field(name: str, default: Any, help: str, kind: FieldType | None = None) -> Field:
    return Field(name, name, "", kind or type_of(default), help, shown(default))


def joined(
    described: Iterable[Field], found: Mapping[str, Field], *, keeps_absent: bool = False
) -> dict[str, Field]:
    """A described option takes the name, default and choices of the installed version."""
    fields: dict[str, Field] = {}
    for item in described:
        name = next((name for name in (item.name, *item.older) if name in found), None)
        if name:
            own = found[name]
            item = structs.replace(item, name=name, default=own.default)
            fields[name] = (
                structs.replace(item, choices=own.choices, is_closed=own.is_closed)
                if own.choices
                else item
            )
        elif keeps_absent or item.place != "option":
            fields[item.name] = item
    return fields | {name: item for name, item in found.items() if name not in fields}


def with_file_defaults(config: Config) -> Schema:
    """Returns the schema as a form shows it, with a config file's values as the defaults."""
    if not config.files:
        return config.schema
    key = config.syntax.key
    names = {key(name): name for name in config.schema.fields}
    texts = tuple(
        (names.get(key(name), name), shown(value)) for name, value in config.file_values.items()
    )
    return _with_defaults(config.schema, texts)


@lru_cache(maxsize=16)
def _with_defaults(schema: Schema, texts: tuple[tuple[str, str | None], ...]) -> Schema:
    fields = dict(schema.fields)
    for name, text in texts:
        if (own := fields.get(name)) and text != own.default:
            note = f" The config file sets it; without one it is {own.default}."
            fields[name] = structs.replace(own, default=text, help=own.help + note)
        elif not own and not schema.is_complete:
            fields[name] = discovered_field(
                name, guessed(text or "null"), "The config file sets it."
            )
    return replace(schema, fields=fields)
