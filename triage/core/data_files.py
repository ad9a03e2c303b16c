"""Reads the TOML files in `resources`, and validates each against its type."""

from functools import cache
from typing import Any, TypeVar

import msgspec
import rtoml

from ...resources import FOLDER

Data = TypeVar("Data")


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Describes a table of a data file. A misspelt key is an error."""


def read_data_file(name: str, kind: type[Data]) -> Data:
    """Returns the file as that type. A mismatch is Trainmedic's own bug, and raises ValueError."""
    try:
        return msgspec.convert(_parsed(name), kind)
    except msgspec.ValidationError as error:
        raise ValueError(f"resources/{name}: {error}") from None


@cache
def _parsed(name: str) -> dict[str, Any]:
    return rtoml.load(FOLDER / name)
