"""A framework's options and presets, as its data file describes them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

FieldType = Literal["int", "float", "bool", "choice", "text", "list", "file", "folder"]


@dataclass(frozen=True)
class Field:
    name: str
    label: str
    group: str  # empty for an option that was discovered, and is found by searching
    type: FieldType
    help: str
    default: str | None = None
    role: str | None = None
    choices: Sequence[str] = ()
    is_closed: bool = False  # the framework refuses any other choice
    minimum: float | None = None
    maximum: float | None = None
    caveat: str = ""  # shown beside it
    older: Sequence[str] = ()  # its names in earlier versions
    # A `head` field is part of the command before its options, such as a subcommand.
    place: Literal["option", "head", "variable"] = "option"


@dataclass(frozen=True)
class Preset:
    id: str
    title: str
    about: str
    options: Mapping[str, str] = field(default_factory=dict[str, str])
    env: Mapping[str, str] = field(default_factory=dict[str, str])
    setup: str = ""
    like: str | None = None  # the preset whose options it starts from
