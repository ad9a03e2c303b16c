"""Reads and saves the user's own signatures, which are a folder of TOML files."""

import re
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any

import rtoml

from ...triage.core.errors import UserError
from ...triage.engines.signatures.catalogue import (
    FORMAT,
    Catalogue,
    Signature,
    built_in,
    read_catalogue,
    signature_from,
)
from ...triage.engines.signatures.templates import BrokenTemplate, check_syntax
from ..host.cache import cached
from ..host.storage import home, home_path

_FOLDER = "signatures"


def own_folder() -> Path:
    return home_path() / _FOLDER


def catalogue() -> Catalogue:
    """Returns all signatures.

    The user's are read anew each time, so that an edit counts at once.
    """
    return built_in(cached).overlaid(read_catalogue(own_folder(), own_signature))


def own_signature(table: Any, file: Path) -> Signature:
    """Raises ValueError with what is wrong."""
    signature = signature_from(table, file, is_users=True)
    templates, expressions = [signature.title, signature.explanation], [signature.requires]
    for remedy in signature.remedies:
        templates += remedy.templates
        expressions += remedy.expressions
    try:
        check_syntax(templates, filter(None, expressions))
    except BrokenTemplate as error:
        raise ValueError(str(error)) from None
    return signature


def save(table: Mapping[str, Any]) -> Path:
    """Saves a signature to a file of its own, under an id that nothing else has."""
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
