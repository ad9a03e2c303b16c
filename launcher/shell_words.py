"""Splits typed text into the arguments that bash would pass, where that takes no shell."""

import re
import shlex
from pathlib import Path

from ..triage.errors import UserError

_WORD = re.compile(r"""#[^\n]*|((?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s'"\\])+)|(\S)""", re.DOTALL)
_LITERAL = re.compile(r"""'[^']*'|\\.|"((?:\\.|[^"\\])*)\"""", re.DOTALL)
_TILDE = re.compile(r"^((?:[\w.+-]+=)?)~(?=/|$)")


def split_words(text: str) -> tuple[str, ...]:
    words: list[str] = []
    for found in _WORD.finditer(re.sub(r"\\[ \t]*\r?\n", " ", text)):
        if found[2]:
            what = "ends in a backslash" if found[2] == "\\" else f"has an unclosed {found[2]}"
            raise UserError(f"The command {what}.")
        if spelled := found[1]:
            _refuse_shell_syntax(spelled)
            home = shlex.quote(str(Path.home()))
            words += shlex.split(_TILDE.sub(lambda tilde, home=home: tilde[1] + home, spelled))
    return tuple(words)


def expand_home(path: str) -> str:
    return str(Path.home()) + path[1:] if path == "~" or path.startswith("~/") else path


def _refuse_shell_syntax(word: str) -> None:
    """Passing `|` or `$HOME` on as plain text would silently run something else than was meant."""
    unquoted = _LITERAL.sub("", word)
    double_quoted = re.sub(r"\\.", "", "".join(part or "" for part in _LITERAL.findall(word)))
    if special := re.search(r"[|&;<>$`]", unquoted) or re.search(r"[$`]", double_quoted):
        raise UserError(
            f"{special[0]} needs a shell, and commands run without one. Put it in single quotes "
            "to pass it on as it is, or run bash -c '…' or a script."
        )
