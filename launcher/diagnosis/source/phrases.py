"""Puts values, expressions and lists into words."""

import ast
from collections.abc import Sequence
from typing import Any

from ....triage.core.secrets import is_secret
from .recorded import Recorded
from .syntax import code
from .terms import UNKNOWN

_LONGEST_VALUE = 160
_MOST_ITEMS = 12


def quoted(node: ast.AST) -> str:
    return f"`{code(node)}`"


def in_words(value: Any, name: str = "") -> str | None:
    """Returns words that can follow "`name` is", or None for an unknown value and a secret."""
    if value is UNKNOWN or (isinstance(value, str) and is_secret(name, value, is_variable=False)):
        return None
    if isinstance(value, Recorded):
        return value.variable.summary
    if isinstance(value, dict):
        return f"a dict with the keys {', '.join(map(str, keys_in(value)))}" if value else "empty"
    text = repr(value).replace("`", "'")
    return text if len(text) <= _LONGEST_VALUE else f"{text[: _LONGEST_VALUE - 1]}…"


def keys_in(value: Any) -> list[Any]:
    """Returns the first keys of a table that is recorded, or written out in the source."""
    if isinstance(value, Recorded):
        return list(value.variable.keys or ())
    table: Any = value
    return list(table)[: 3 * _MOST_ITEMS] if isinstance(value, dict) else []


def joined(items: Sequence[str], word: str = "and") -> str:
    """Returns "a, b and c", with a count in the place of a long list's end."""
    if len(items) > _MOST_ITEMS:
        items = [*items[: _MOST_ITEMS - 1], f"{len(items) - _MOST_ITEMS + 1} more"]
    return f"{', '.join(items[:-1])} {word} {items[-1]}" if len(items) > 1 else "".join(items)
