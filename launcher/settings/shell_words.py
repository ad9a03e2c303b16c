"""Splits typed text into the arguments that bash would pass, where that takes no shell.

It is kinder than bash in three ways: `~` is also expanded after `--option=` and `a.b=`, blanks may
follow the backslash that continues a line, and a line break alone continues the command too.
"""

import re
from pathlib import Path

from ...triage.core.errors import UserError

_CONTINUATION = r"\\[ \t]*\r?\n"
_WORD = re.compile(
    rf"""#[^\n]*|{_CONTINUATION}"""
    r"""|((?:'[^']*'|"(?:\\.|[^"\\])*"|\\\r\n|\\(?![ \t]+\r?\n).|[^\s'"\\])+)|(\S)""",
    re.DOTALL,
)
_LITERAL = re.compile(r"""'([^']*)'|\\\r?\n|\\(.)|"((?:\\.|[^"\\])*)\"""", re.DOTALL)
_ESCAPE_IN_DOUBLE_QUOTES = re.compile(r"""\\(?:([$`"\\])|\r?\n)""")
_TILDE = re.compile(r"((?:[\w.+-]+=)?)~(?=/|$)")


def split_words(text: str) -> tuple[str, ...]:
    words: list[str] = []
    for found in _WORD.finditer(text):
        if found[2]:
            what = "ends in a backslash" if found[2] == "\\" else f"has an unclosed {found[2]}"
            raise UserError(f"The command {what}.")
        if spelled := found[1]:
            _refuse_shell_syntax(spelled)
            tilde = _TILDE.match(spelled)
            start = tilde[1] + str(Path.home()) if tilde else ""
            words.append(start + _LITERAL.sub(_unquoted, spelled[tilde.end() if tilde else 0 :]))
    return tuple(words)


def expand_home(path: str) -> str:
    """Expands a leading `~`, also at the start of each item of a list."""
    start = r"""(?:^|(?<=[\[, '"]))""" if path.startswith(("[", "~")) else "^"
    return re.sub(rf"{start}~(?=/|$)", lambda _: str(Path.home()), path)


def _unquoted(literal: re.Match[str]) -> str:
    return literal[1] or literal[2] or _ESCAPE_IN_DOUBLE_QUOTES.sub(r"\1", literal[3] or "")


def _refuse_shell_syntax(word: str) -> None:
    """Passing `|` or `$HOME` on as plain text would silently run something else than was meant."""
    unquoted = _LITERAL.sub("", word)
    double_quoted = re.sub(r"\\.", "", "".join(part[3] or "" for part in _LITERAL.finditer(word)))
    # No file matches a pattern that starts with `option=`, so bash passes that on unchanged.
    special = r"[|&;<>$`]" if "=" in word else r"[|&;<>$`*]"
    if found := re.search(special, unquoted) or re.search(r"[$`]", double_quoted):
        raise UserError(
            f"{found[0]} needs a shell, and commands run without one. Put it in single quotes "
            "to pass it on as it is, or run bash -c '…' or a script."
        )
