"""Defines a framework's options and presets, as its data file describes them."""

from typing import Literal

import msgspec

from ...triage.core.data_files import Table

FieldType = Literal["int", "float", "bool", "choice", "text", "list", "file", "folder"]


class Field(Table, frozen=True):
    name: str
    label: str
    group: str  # empty for an option that was discovered, and is found by searching
    type: FieldType
    help: str
    default: str | None = None
    choices: tuple[str, ...] = ()
    is_closed: bool = False  # the framework refuses any other choice
    minimum: float | None = None
    maximum: float | None = None
    is_derived: bool = False  # the framework overwrites it
    caveat: str = ""  # shown beside it
    older: tuple[str, ...] = ()  # its names in earlier versions
    # A `head` field is part of the command before its options, such as a subcommand.
    place: Literal["option", "head", "variable"] = "option"


class PresetCompanion(Table, frozen=True):
    name: str
    command: str  # quoted as for bash
    ready: str = ""


class Preset(Table, frozen=True):
    id: str
    title: str
    about: str
    options: dict[str, str] = msgspec.field(default_factory=dict[str, str])
    env: dict[str, str] = msgspec.field(default_factory=dict[str, str])
    companions: tuple[PresetCompanion, ...] = msgspec.field(name="companion", default=())
    like: str | None = None  # the preset whose options and companions it starts from
