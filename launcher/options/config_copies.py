"""Writes an edited copy of a config file into the data folder. The original never changes."""

import hashlib
import io
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

import rtoml

from ...triage.core.errors import UserError
from ...triage.core.secrets import is_secret
from ..host.storage import home
from .config_files import ConfigFile, leaves, parse_config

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


def edited_copy(file: ConfigFile, changes: Mapping[str, str | None]) -> Path:
    """Returns a copy in which these dotted keys have new values. None removes a key."""
    if why := why_not_copyable(file):
        raise UserError(f"{file.name} cannot be copied: {why}.")
    text = _edited_text(file, changes)
    merged = {**dict(leaves(file.content)), **changes}
    wanted = {name: value for name, value in merged.items() if changes.get(name, "") is not None}
    # An alias or a repeated key can make an edit change more, or less, than was meant.
    if repr(dict(leaves(parse_config(text, file.path.suffix)))) != repr(wanted):
        raise UserError(f"{file.name} cannot be edited without changing other values.")
    copy = home() / _FOLDER / hashlib.sha256(text.encode()).hexdigest()[:12] / file.path.name
    try:
        copy.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        copy.write_text(text, encoding="utf-8")
    except OSError as error:
        raise UserError(f"Cannot write {copy}: {error.strerror}.") from None
    return copy


def _edited_text(file: ConfigFile, changes: Mapping[str, str | None]) -> str:
    if file.path.suffix == ".json":
        return json.dumps(_edit(json.loads(file.text), changes), indent=2) + "\n"
    if file.path.suffix == ".toml":
        return rtoml.dumps(_edit(rtoml.loads(file.text), changes))
    from ruamel.yaml import YAML, YAMLError  # slow to load; unlike PyYAML, it keeps comments

    yaml: Any = YAML()
    yaml.preserve_quotes, yaml.width = True, 1 << 16
    text = io.StringIO()
    try:
        yaml.dump(_edit(yaml.load(file.text), changes), text)
    except YAMLError as error:
        raise UserError(f"{file.name} cannot be edited: {error}") from None
    return text.getvalue()


def _edit(
    section: dict[Any, Any], changes: Mapping[str, str | None], prefix: str = ""
) -> dict[Any, Any]:
    for key, value in list(section.items()):
        name = f"{prefix}{key}"
        if name in changes and changes[name] is None:
            del section[key]
        elif name in changes:
            section[key] = changes[name]
        elif isinstance(value, dict):
            _edit(cast(dict[Any, Any], value), changes, f"{name}.")
    return section
