"""Reads a script's flags, read from its calls of `add_argument` without running it."""

import ast
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from msgspec import structs

from ...triage.core.findings import Finding
from ..settings.launchers import FLAG_PREFIX
from ..settings.syntax import Flags, Syntax
from .config import Config
from .discovered import discovered_field, joined
from .fields import Field, FieldType
from .option_findings import unknown_option, value_findings
from .schema import Schema

_LARGEST_SCRIPT = 1 << 20


def script_schema(described: Sequence[Field], script: Path) -> Schema:
    source = b""
    with suppress(OSError, ValueError):
        if script.is_file() and script.stat().st_size < _LARGEST_SCRIPT:
            source = script.read_bytes()
    found, defaults = _flags(source)
    # Once the script's own flags are known, only they are offered.
    kept = [
        item
        for item in described
        if not found or item.name in found or "." in item.name or item.place != "option"
    ]
    is_strict = bool(found) and b".parse_args(" in source
    return Schema(joined(kept, found, keeps_absent=True), defaults, is_strict=is_strict)


@lru_cache(maxsize=8)
def _flags(source: bytes) -> tuple[dict[str, Field], dict[str, Any]]:
    fields: dict[str, Field] = {}
    defaults: dict[str, Any] = {}
    try:
        calls = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        calls = []
    for call in calls:
        if isinstance(call.func, ast.Attribute) and call.func.attr == "add_argument":
            given = {keyword.arg: keyword.value for keyword in call.keywords}
            default, choices = _literal(given.get("default")), _literal(given.get("choices"))
            is_switch = str(_literal(given.get("action"))).startswith("store_")
            kinds: dict[str, FieldType] = {"int": "int", "float": "float"}
            kind = kinds.get(ast.unparse(given["type"]), "text") if "type" in given else "text"
            for flag in map(str, map(_literal, call.args)):
                if flag.startswith("--"):
                    field = discovered_field(
                        flag[2:], default, str(_literal(given.get("help")) or ""), kind
                    )
                    listed = [Flags.BARE] if is_switch else list(map(str, choices or ()))
                    fields[field.name] = structs.replace(
                        field, choices=tuple(listed), is_closed=bool(choices)
                    )
                    defaults[field.name] = default
    return fields, defaults


def _literal(node: ast.expr | None) -> Any:
    with suppress(ValueError, TypeError):
        return ast.literal_eval(node) if node else None
    return None


def flag_findings(config: Config, syntax: Syntax) -> Iterator[Finding]:
    """Yields only warnings, since other code may add to the script's parser."""
    if config.schema.hydra_script:
        return
    for item in value_findings(config, is_enforced=True):
        is_launchers = item.options[0] == "processes"  # torchrun takes `auto` and `gpu` too
        if not is_launchers:
            yield replace(item, severity="warning")
    known = list(map(syntax.key, config.schema.fields))
    for name, value in config.given.items() if config.schema.is_strict else ():
        is_own = "." not in name and not name.startswith(FLAG_PREFIX)
        if is_own and not any(key.startswith(syntax.key(name)) for key in known):
            consequence = "The script's source defines no such flag."
            item = unknown_option(config, name, str(value), consequence, {}, "warning")
            yield replace(item, id="unknown-option")
