"""Makes shell code read its secrets from variables, in place of their placeholders."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ...triage.core.errors import UserError
from ..settings.secret_placeholders import PLACEHOLDER

if TYPE_CHECKING:
    from tree_sitter import Node

_IN_SINGLE_QUOTES = r"""'"${\1:?}"'"""
# How a variable is read at each kind of place in shell code. Elsewhere it gets double quotes.
_EXPANSIONS = {
    "raw_string": _IN_SINGLE_QUOTES,
    "ansi_c_string": rf"{_IN_SINGLE_QUOTES[:-1]}$'",
    "string_content": r"${\1:?}",
    "heredoc_content": r"${\1:?}",
    "heredoc_body": r"${\1:?}",
}


def from_environment(quoted: str) -> str:
    """Takes words that shlex has quoted, which puts each placeholder inside single quotes."""
    return PLACEHOLDER.sub(_IN_SINGLE_QUOTES, quoted)


def snippet_from_environment(code: str) -> str:
    """Replaces each placeholder with its variable, in the way that the quotes around it need."""
    from .grammar import encoded, parse  # slow to load

    root = parse(encoded(PLACEHOLDER.sub(lambda found: "x" * len(encoded(found[0])), code)))

    def expansion(placeholder: re.Match[str]) -> str:
        at = len(encoded(code[: placeholder.start()]))
        node = root.descendant_for_byte_range(at, at + 1) or root
        if _is_literal_document(node):
            raise UserError(
                f"The secret {placeholder[1]} is in a quoted here-document of the set-up snippet, "
                "where a script cannot read it from a variable. Take the quotes off its delimiter."
            )
        return placeholder.expand(_EXPANSIONS.get(node.type, r'"${\1:?}"'))

    return PLACEHOLDER.sub(expansion, code)


def _is_literal_document(node: Node) -> bool:
    siblings = node.parent.children if node.parent and node.type == "heredoc_body" else ()
    delimiters = (item.text or b"" for item in siblings if item.type == "heredoc_start")
    return any(mark in delimiter for delimiter in delimiters for mark in b"'\"\\")
