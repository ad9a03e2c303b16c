"""The user's own signatures: a folder of TOML files, checked as they are read."""

import re
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any, cast

import rtoml

from ..triage.errors import UserError
from ..triage.option_names import known_roles
from ..triage.signatures import (
    FORMAT,
    Catalogue,
    Signature,
    built_in,
    read_catalogue,
    signature_from,
)
from ..triage.templates import BrokenTemplate, check_syntax
from .storage import home, home_path

_FOLDER = "signatures"
# A value's shape by example: a list of one shape, or a table by key, where "*" is any key.
_REMEDY = dict.fromkeys(["title", "detail", "safety", "when"], str) | {
    "set": {"*": str},
    "env": {"*": str},
}
_SIGNATURE = {
    **dict.fromkeys(["id", "kind", "title", "explanation", "source", "role", "requires"], str),
    **{name: [str] for name in ("match", "examples", "counterexamples")},
    "broad": bool,
    "clues": {"*": [str]},
    "remedy": [_REMEDY],
}
_REQUIRED = ("id", "kind", "match", "title")


def own_folder() -> Path:
    return home_path() / _FOLDER


def catalogue() -> Catalogue:
    """Read anew each time, so that an edit counts at once."""
    return built_in().overlaid(read_catalogue(own_folder(), own_signature))


def own_signature(table: Any, file: Path) -> Signature:
    """Raises ValueError with what is wrong."""
    _require_shape(table, _SIGNATURE, "a signature")
    if missing := [name for name in _REQUIRED if not table.get(name)]:
        raise ValueError(f"`{missing[0]}` is missing")
    if not all(remedy.get("title") for remedy in table.get("remedy", [])):
        raise ValueError("a remedy's `title` is missing")
    signature = signature_from(table, file, is_users=True)
    templates, expressions = [signature.title, signature.explanation], [signature.requires]
    for remedy in signature.remedies:
        if unknown := remedy.set.keys() - known_roles():
            raise ValueError(f"`{min(unknown)}` is not a role")
        templates += [remedy.title, remedy.detail, *remedy.env.values()]
        expressions += [remedy.when, *remedy.set.values()]
    try:
        check_syntax(templates, filter(None, expressions))
    except BrokenTemplate as error:
        raise ValueError(str(error)) from None
    return signature


def save(table: Mapping[str, Any]) -> Path:
    """To a file of its own, under an id that nothing else has."""
    taken = {signature.id for signature in catalogue().signatures}
    stem = re.sub(r"[^a-z0-9]+", "-", table["id"].lower())[:50].strip("-") or "signature"
    folder = home() / _FOLDER
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    paths = (folder / f"{name}.toml" for name in names if name not in taken)
    try:
        folder.mkdir(exist_ok=True)
        path = next(path for path in paths if not path.exists())
        document = {"format": FORMAT, "signature": [{**table, "id": path.stem}]}
        with path.open("x", encoding="utf-8") as file:
            file.write(rtoml.dumps(document))
    except OSError as error:
        raise UserError(f"Cannot save the signature in {folder}: {error.strerror}.") from None
    return path


def _require_shape(value: Any, shape: Any, name: str) -> None:
    if isinstance(shape, list):
        if not isinstance(value, list):
            raise ValueError(f"{name} must be a list")
        for item in cast(list[Any], value):
            _require_shape(item, shape[0], f"each item of {name}")
    elif isinstance(shape, dict):
        shapes = cast(dict[str, Any], shape)
        if not isinstance(value, dict):
            raise ValueError(f"{name} must be a table")
        for key, item in cast(dict[str, Any], value).items():
            if key not in shapes and "*" not in shapes:
                raise ValueError(f"`{key}` is not a field")
            _require_shape(item, shapes.get(key, shapes.get("*")), f"`{key}`")
    elif not isinstance(value, shape):
        raise ValueError(f"{name} must be {'true or false' if shape is bool else 'text in quotes'}")
