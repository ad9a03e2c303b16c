"""Converts between an option's text and the value that the framework reads."""

import json
import re
from typing import Any, cast

from .fields import FieldType

_INT = re.compile(r"[+-]?\d{1,30}", re.ASCII)
_FLOAT = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,3})?", re.ASCII)
_WORDS = {"true": True, "false": False, "null": None}


def guessed(text: str) -> Any:
    if _INT.fullmatch(text):
        return int(text)
    return float(text) if _FLOAT.fullmatch(text) else _WORDS.get(text.lower(), text)


def shown(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, list):
        return f"[{','.join(shown(item) or 'null' for item in cast(list[Any], value))}]"
    return json.dumps(value, default=str, skipkeys=True) if isinstance(value, dict) else str(value)


def type_of(value: Any) -> FieldType:
    kinds: dict[str, FieldType] = {"bool": "bool", "int": "int", "float": "float", "list": "list"}
    return kinds.get(type(value).__name__, "text")


def type_named(annotation: str) -> FieldType | None:
    """Returns the type for an annotation such as `Optional[int]`, or None if it allows several."""
    bare = re.sub(r"^Optional\[(.*)\]$|\s*\|\s*None$", lambda found: found[1] or "", annotation)
    kinds: dict[str, FieldType] = {"bool": "bool", "int": "int", "float": "float", "str": "text"}
    return "list" if re.fullmatch(r"(?i:list|tuple)(?:\[.*\])?", bare) else kinds.get(bare)
