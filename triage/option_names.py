"""Tells which framework wrote a log, and what it calls each option."""

from functools import cache
from typing import Any

import rtoml

from ..resources import FOLDER

_ANY = "any"


@cache
def _tables() -> dict[str, Any]:
    return rtoml.load(FOLDER / "option_names.toml")


def detect_framework(text: str) -> str | None:
    text = text.replace("\\", "/")
    markers = ((name, table.get("markers", ())) for name, table in _tables().items())
    return next((name for name, words in markers if any(word in text for word in words)), None)


def option_names(framework: str | None) -> dict[str, str]:
    """By role."""
    return _tables().get(framework or "", {}).get("options", {})


def role_words(role: str) -> str:
    """For a sentence about a framework whose name for the option is not known."""
    return _tables()[_ANY]["options"][role]


def known_roles() -> set[str]:
    return set(option_names(_ANY))
