"""Reads the backslash escapes inside bash's `$'…'` quotes, which differ from Python's."""

import re
import sys

from .grammar import encoded

_ESCAPE = re.compile(
    rb"""\\(?:
        (?P<octal>[0-7]{1,3})
      | x(?P<hex>[0-9a-fA-F]{1,2})
      | (?P<code_point>u[0-9a-fA-F]{1,4}|U[0-9a-fA-F]{1,8})
      | c(?P<control>[A-Za-z\[\]])
      | (?P<letter>[abeEfnrtv])
      | (?P<itself>[\\'"?])
    )""",
    re.VERBOSE,
)
_LETTERS = bytes.maketrans(b"abeEfnrtv", b"\a\b\x1b\x1b\f\n\r\t\v")


def unescaped(text: str) -> str:
    """Returns the text that bash gives, which keeps an unknown escape and ends at a NUL."""
    data = _ESCAPE.sub(_bytes_of, encoded(text))
    return data.partition(b"\0")[0].decode(errors="surrogateescape")


def _bytes_of(escape: re.Match[bytes]) -> bytes:
    if digits := escape["octal"]:
        return bytes([int(digits, 8) % 256])
    if digits := escape["hex"]:
        return bytes([int(digits, 16)])
    if digits := escape["code_point"]:
        number = int(digits[1:], 16)
        return chr(number).encode(errors="replace") if number <= sys.maxunicode else b"?"
    if character := escape["control"]:
        return bytes([character[0] % 32])
    if letter := escape["letter"]:
        return letter.translate(_LETTERS)
    return escape["itself"]
