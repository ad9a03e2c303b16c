"""Holds the message that a `raise` or an `assert` builds against the text that was printed."""

import ast
import re
import warnings
from contextlib import suppress
from typing import Any

Piece = str | ast.expr | None  # fixed text, a printed expression, or something unknown

_PERCENT_FIELD = re.compile(r"%[-+ #\d.]*[a-z]")
_BRACE_FIELD = re.compile(r"\{([^{}]*)\}")
_WORD = re.compile(r"[\w./:+-]{1,80}")
_TELLING_LENGTH = 12
_COMPARED_LENGTH = 40
_LONGEST_VALUE = 200


def pieces_of(statement: ast.stmt) -> list[Piece]:
    """Returns the parts of the statement's message, in their order."""
    match statement:
        case ast.Assert(msg=ast.expr() as message) | ast.Raise(exc=ast.Call(args=[message])):
            return _joined(_pieces(message))
        case _:
            return []


def fits(pieces: list[Piece], message: str) -> bool | None:
    """Returns whether these pieces print that message, or None if they have too little text."""
    texts = (_squashed(piece) for piece in pieces if isinstance(piece, str))
    telling = [text[:_COMPARED_LENGTH] for text in texts if len(text) >= _TELLING_LENGTH]
    if not telling or not message:
        return None
    return any(text in _squashed(message) for text in telling)


def likeness(pieces: list[Piece], message: str) -> float:
    """Returns the share of the fixed text that is in the message."""
    texts = [_squashed(piece) for piece in pieces if isinstance(piece, str)]
    printed = _squashed(message)
    return sum(len(text) for text in texts if text in printed) / max(1, sum(map(len, texts)))


def printed_values(pieces: list[Piece], message: str) -> list[tuple[ast.expr, Any]]:
    """Returns the value of each expression that the message shows beyond doubt."""
    rest, values = " ".join(message.split()), list[tuple[ast.expr, Any]]()
    waiting: list[ast.expr | None] = []
    for piece in pieces:
        if not isinstance(piece, str):
            waiting.append(piece)
            continue
        printed, found, rest = _cut(rest, piece, is_after_a_field=bool(waiting))
        if not found:
            return values
        values += _read(waiting, printed)
        waiting = []
    # Other output often follows a message, so a last number need not end the text.
    number = re.match(r"(?:-?\d+(?:\.\d+)?(?:e-?\d+)?|None|True|False)(?= |$)", rest)
    return values + _read(waiting, number[0] if number else rest)


def _cut(text: str, fixed: str, *, is_after_a_field: bool) -> tuple[str, bool, str]:
    """Splits the text around the fixed words. A dot inside a number is not their full stop."""
    pattern = r"\s*".join(map(re.escape, fixed.split())) or r"\s"
    pattern += r"(?!\w)" if fixed.strip() == "." else ""
    found = re.compile(pattern).search(text, int(is_after_a_field))
    if not found:
        return "", False, text
    return text[: found.start()].strip(), True, text[found.end() :].strip()


def _read(fields: list[ast.expr | None], text: str) -> list[tuple[ast.expr, Any]]:
    if len(fields) != 1 or not fields[0] or len(text) > _LONGEST_VALUE:
        return []
    text = re.sub(r"^torch\.Size\(\[(.+)\]\)$", r"(\1,)", text)
    errors = (SyntaxError, ValueError, TypeError, RecursionError, MemoryError)
    with suppress(*errors), warnings.catch_warnings(action="ignore"):
        return [(fields[0], ast.literal_eval(text))]
    return [(fields[0], text)] if _WORD.fullmatch(text) else []


def _pieces(node: ast.expr) -> list[Piece]:
    match node:
        case ast.Constant(value=str(text)):
            return [text]
        case ast.JoinedStr(values=parts):
            return [piece for part in parts for piece in _pieces(part)]
        case ast.FormattedValue(value=value, format_spec=format_spec):
            return [None if format_spec else value]  # a format may round it
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            return [*_pieces(left), *_pieces(right)]
        case ast.BinOp(left=ast.Constant(value=str(text)), op=ast.Mod(), right=right):
            return _percent_pieces(text, right.elts if isinstance(right, ast.Tuple) else [right])
        case ast.Call(func=ast.Attribute(value=ast.Constant(value=str(text)), attr="format")):
            return _format_pieces(text, node)
        case ast.Call(func=ast.Name(id="str" | "repr"), args=[value]):
            return [value]
        case _:
            return [node]


def _percent_pieces(template: str, values: list[ast.expr]) -> list[Piece]:
    texts, fields = _PERCENT_FIELD.split(template), _PERCENT_FIELD.findall(template)
    if len(fields) != len(values):
        return [None]
    pieces: list[Piece] = [texts[0]]
    for field, value, text in zip(fields, values, texts[1:], strict=True):
        pieces += [value if field in {"%s", "%r", "%d"} else None, text]
    return pieces


def _format_pieces(template: str, call: ast.Call) -> list[Piece]:
    named = {str(at): value for at, value in enumerate(call.args)}
    named |= {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
    parts = _BRACE_FIELD.split(template)
    pieces: list[Piece] = [parts[0]]
    for at, (field, text) in enumerate(zip(parts[1::2], parts[2::2], strict=True)):
        pieces += [named.get(field.partition("!")[0] or str(at)), text]
    return pieces


def _joined(pieces: list[Piece]) -> list[Piece]:
    joined: list[Piece] = []
    for piece in pieces:
        if isinstance(piece, str) and joined and isinstance(joined[-1], str):
            joined[-1] += piece
        elif piece != "":
            joined.append(piece)
    return joined


def _squashed(text: str) -> str:
    return "".join(text.split())
