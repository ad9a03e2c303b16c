"""Tells from a script's text, quickly enough for every edit, what kind of script it is."""

import re
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ...host.small_files import read_small, stamp

_MAKES_PARSER = re.compile(r"^[^#\n]*\b(?:HfArgumentParser|TrlParser)\(", re.MULTILINE)
_PARSES_FLAGS = re.compile(r"\.parse_args_(?:into_dataclasses|and_config)\(")
_PARSES_BY_ITSELF = re.compile(r"\.parse_args\(|\.parse_(?:json|yaml)_file\([^\n]*sys\.argv")
_HAS_OTHER_PARSER = re.compile(r"\bArgumentParser\(|hydra\.main")
_IMPORTS_TRL = re.compile(r"^\s*(?:from|import) trl\b", re.MULTILINE)
_LIST_FIELD = re.compile(r"^ +(\w+): *(?:[\w.]*Optional\[)?(?:typing\.)?[Ll]ist\[", re.MULTILINE)


class ScriptText(NamedTuple):
    has_parser: bool = False  # HfArgumentParser or TrlParser reads its command line
    imports_trl: bool = False
    lists: frozenset[str] = frozenset()  # its own options that take several values


def script_source(path: Path | None) -> str:
    """Returns a script's text, or nothing if it cannot be read."""
    return _source(path, stamp(path)) if path else ""


@lru_cache(maxsize=32)
def _source(path: Path, _changed: int | None) -> str:
    return read_small(path)


def script_text(path: Path | None) -> ScriptText:
    return _read(script_source(path))


@lru_cache(maxsize=32)
def _read(text: str) -> ScriptText:
    if "Parser(" not in text or not _MAKES_PARSER.search(text):
        return ScriptText()
    is_only_parser = _PARSES_BY_ITSELF.search(text) and not _HAS_OTHER_PARSER.search(text)
    return ScriptText(
        bool(_PARSES_FLAGS.search(text) or is_only_parser),
        bool(_IMPORTS_TRL.search(text)),
        frozenset(_LIST_FIELD.findall(text)),
    )
