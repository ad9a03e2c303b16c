"""Writes an edited copy of a config file into the data folder. The original never changes."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from ...triage.core.errors import UserError
from ...triage.core.secrets import Masker, is_secret
from ..host.patches import patch
from ..host.small_files import exists
from ..host.storage import home, read_record, write_record
from .config_edits import Edit, edited_text
from .config_files import ConfigFile, leaves

_ORIGIN_FILE = ".origin.json"
_FOLDER = "configs"
_INCLUDES = {"defaults", "include", "includes", "extends", "inherit", "_base_", "base_config"}


def why_not_copyable(file: ConfigFile) -> str | None:
    """Returns the reason why a copy in another folder cannot stand in for the file."""
    if key := next((key for key in file.content if key in _INCLUDES), None):
        return f"it includes other files through `{key}`"
    for name, value in leaves(file.content):
        if isinstance(value, str) and is_secret(name, value, is_variable=False):
            return f"it holds the secret `{name}`, and secrets are never stored"
    return None


def edited_copy(file: ConfigFile, edits: Iterable[Edit]) -> Path:
    """Returns the path of a copy with these edits. Equal edits give the same copy."""
    if why := why_not_copyable(file):
        raise UserError(f"{file.name} cannot be copied: {why}.")
    try:
        described = json.dumps(list(edits))
    except TypeError:  # as for a date or a set in YAML
        raise UserError(f"{file.name} cannot be edited: a value has an unusual type.") from None
    text, original = _edited_text(file, described), original_of(file.path)
    if Masker().find(text):  # in a comment, a list or an edit
        raise UserError(
            f"{file.name} cannot be copied: it holds a secret, and those are never stored."
        )
    digest = hashlib.sha256(f"{original}\n{text}".encode(errors="replace")).hexdigest()
    copy = home() / _FOLDER / digest[:12] / file.path.name
    try:
        if not exists(copy.with_name(_ORIGIN_FILE)):
            copy.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            copy.write_text(text, encoding="utf-8")
            write_record(copy.with_name(_ORIGIN_FILE), {"original": str(original)})
    except OSError as error:
        raise UserError(f"Cannot write {copy}: {error.strerror}.") from None
    return copy


@lru_cache(maxsize=64)
def _edited_text(file: ConfigFile, edits: str) -> str:
    """Takes the edits as JSON, so that checks, which run at every edit, can reuse the result."""
    return edited_text(file, (Edit(*edit) for edit in json.loads(edits)))


def original_of(path: Path) -> Path:
    """Returns the user's file that this one is an edited copy of, or else the file itself."""
    if path.parent.parent == home() / _FOLDER:
        with suppress(UserError, KeyError):
            return Path(read_record(path.with_name(_ORIGIN_FILE))["original"])
    return path


def patch_for_original(copy: Path) -> str:
    """Returns the patch that makes the user's file equal to its copy, or an empty text."""
    original = original_of(copy)
    with suppress(OSError, ValueError):
        return patch(original, original.read_bytes().decode(), copy.read_text(encoding="utf-8"))
    return ""
