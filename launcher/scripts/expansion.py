"""Expands a word as bash does, and marks what only running a command could give."""

import glob
import os
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from ...triage.core.errors import UserError
from ..settings import UNKNOWN_END, UNKNOWN_START
from .arithmetic import evaluate
from .escapes import unescaped
from .globs import replaced, trimmed, with_braces_expanded
from .grammar import ESCAPED_BLANK, end_of, find_outside, words_of
from .shell_state import State, Undecidable, known, marked

_NAME = re.compile(r"[A-Za-z_]\w*|[\d@*#?$!-]", re.ASCII)
_PARAMETER = re.compile(
    r"([#!](?=.))?([A-Za-z_]\w*|\d+|[@*#?$!])(?:\[([^\]]*)\])?(:?[-=+?]|##?|%%?|/[/#%]?|\^\^?|,,?|:|)(.*)",
    re.DOTALL | re.ASCII,
)
_TILDE = re.compile(r"~[\w.-]*(?=[/:]|$)")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=", re.ASCII)
_BLANKS = re.compile(f"({UNKNOWN_START}.*?{UNKNOWN_END})|[ \t\n]+")
_CHANGING = {"?", "$", "!", "-", "RANDOM", "SECONDS", "BASHPID", "PPID", "EPOCHSECONDS", "LINENO"}
_LONGEST_VALUE = 1 << 18
_MOST_WORDS = 5000


class _Piece(NamedTuple):
    text: str
    is_quoted: bool
    is_split: bool = False  # the result of an unquoted expansion


_NEXT_WORD = _Piece("\0", is_quoted=True)


def expand_word(word: str, state: State) -> list[str]:
    """Returns the arguments that it becomes."""
    words: list[str] = []
    for variant in islice(with_braces_expanded(word), _MOST_WORDS):
        name = _ASSIGNMENT.match(variant)  # bash expands `a=~/x`, but not `a.b=~/x`
        start = name.end() if name else 0
        pieces = [_Piece(variant[:start], False)] if start else []
        for field in _fields([*pieces, *_pieces(variant[start:], state, is_assigned=bool(name))]):
            words += _files(field, state) or ["".join(piece.text for piece in field)]
    return words


def expand_text(word: str, state: State) -> str:
    """Expands as an assignment does: to one text, neither split nor matched with files."""
    return _joined(_pieces(word, state, is_assigned=True))


def expand_pattern(word: str, state: State) -> str:
    return known(_as_pattern(_pieces(word, state)))


def calculate(source: str, state: State) -> int:
    return evaluate(_joined(_pieces(source, state, inside='"')).replace('"', ""), state)


def _joined(pieces: list[_Piece]) -> str:
    return "".join(" " if piece is _NEXT_WORD else piece.text for piece in pieces)


def _as_pattern(pieces: list[_Piece]) -> str:
    return "".join(glob.escape(piece.text) if piece.is_quoted else piece.text for piece in pieces)


def _fields(pieces: list[_Piece]) -> Iterator[list[_Piece]]:
    field: list[_Piece] = []
    for piece in pieces:
        text = (
            _BLANKS.sub(lambda found: found[1] or "\0", piece.text)
            if piece.is_split
            else piece.text
        )
        for at, part in enumerate(text.split("\0")):
            if at and field:
                yield field
                field = []
            if part or (piece.is_quoted and piece is not _NEXT_WORD):
                field.append(piece._replace(text=part))
    if field:
        yield field


def _files(field: list[_Piece], state: State) -> list[str]:
    is_pattern = any(not piece.is_quoted and re.search(r"[*?\[]", piece.text) for piece in field)
    if not is_pattern or (pattern := _as_pattern(field)).count("*") > 3:
        return []
    return sorted(islice(glob.iglob(pattern, root_dir=state.folder), _MOST_WORDS))  # noqa: PTH207 (keeps the spelling)


def _pieces(
    word: str, state: State, inside: str = "", *, is_assigned: bool = False
) -> list[_Piece]:
    pieces: list[_Piece] = []
    at = length = 0
    while at < len(word):
        end = end_of(word, at, inside)
        is_at_start = at == 0 or (is_assigned and word[at - 1] == ":")
        if not inside and is_at_start and (tilde := _TILDE.match(word, at)):
            end = tilde.end()
            home = state.get("HOME") if tilde[0] == "~" else None
            new = [_Piece(home or os.path.expanduser(tilde[0]), True)]  # noqa: PTH111 (never raises)
        elif word[at] == "$" and end == at + 1 and (name := _NAME.match(word, end)):
            end = name.end()
            new = _parameter(name[0], word[at:end], state, inside)
        else:
            new = _part(word[at:end], state, inside)
        pieces += new
        at, length = end, length + sum(len(piece.text) + 1 for piece in new)
        if length > _LONGEST_VALUE:
            raise UserError("The script builds a value that is too long for any command.")
    return pieces


def _part(part: str, state: State, inside: str) -> list[_Piece]:
    is_quoted, part = bool(inside), part.replace(ESCAPED_BLANK, " ")
    if len(part) == 1:
        return [_Piece(part, is_quoted)]
    if part[0] == "\\":
        is_kept = is_quoted and part[1] not in '$`"\\'
        return [] if part[1] == "\n" else [_Piece(part if is_kept else part[1], True)]
    if part[0] == "'":
        return [_Piece(part[1:-1], True)]
    if part.startswith("$'"):
        return [_Piece(unescaped(part[2:-1]), True)]
    if part[0] == '"':
        inner = _pieces(part[1:-1], state, '"')
        return inner if inner or "@" in part else [_Piece("", True)]
    if part.startswith("${"):
        return _parameter(part[2:-1], part, state, inside)
    try:
        if part.startswith("$((") and part.endswith("))"):
            text = str(calculate(part[3:-2], state))
        else:
            text = _output_of(part[1:-1].removeprefix("("), state)
    except Undecidable:
        text = marked(part)
    return [_Piece(text, is_quoted, not is_quoted)]


def _output_of(source: str, state: State) -> str:
    """Works out only the commands by which scripts find their own folder, which need only text."""
    folder = state.folder
    words = [
        word
        for word in words_of(source.replace(";", " && "))
        if word != "--" and "/dev/null" not in word and word != "2>&1"
    ]
    if words[:1] == ["cd"] and words[2:3] == ["&&"]:
        folder = os.path.normpath(os.path.join(folder, expand_text(words[1], state)))  # noqa: PTH118
        words = words[3:]
    if words == ["pwd"]:
        return known(folder)
    if len(words) != 2 or words[0] not in {"dirname", "basename"}:
        raise Undecidable(source)
    path = known(expand_text(words[1], state))
    parent, name = os.path.split(path.rstrip("/") or path)
    return (parent or ".") if words[0] == "dirname" else name or parent


def _values(name: str, index: str | None, state: State) -> list[str] | None:
    if name in {"@", "*"}:
        return state.arguments or None
    if name in _CHANGING and name not in state.variables:
        raise Undecidable(name)
    if name == "#" or name.isdecimal():
        return (
            [str(len(state.arguments))]
            if name == "#"
            else [state.name, *state.arguments][int(name) :][:1] or None
        )
    value = state.variables.get(name, {})
    if index in {"@", "*"}:
        return list(value.values()) or None
    key = subscript(name, index or "0", state)
    return [value[key]] if key in value else None


def subscript(name: str, index: str, state: State) -> str:
    if name in state.associative:
        return known(expand_text(index, state))
    number = calculate(index, state)
    return str(number if number >= 0 else len(state.variables.get(name, {})) + number)


def _parameter(body: str, source: str, state: State, inside: str) -> list[_Piece]:
    is_quoted, parsed = bool(inside), _PARAMETER.fullmatch(body)
    try:
        if not parsed or (parsed[5] and not parsed[4]):
            raise Undecidable(body)
        prefix, name, index, sign, operand = parsed.groups()
        values, every = _values(name, index, state), name if name in "@*" else index
        if prefix == "!":
            keys = list(state.variables.get(name, {}))
            values = (
                keys
                if every in {"@", "*"}
                else _values(known((values or [""])[0]) or "_", None, state)
            )
        if sign.endswith(("-", "=", "+", "?")):
            is_unset = values is None or (sign[0] == ":" and not any(values))
            if is_unset != (sign[-1] == "+") and sign[-1] != "?":
                return _alternative(name, sign, operand, state, inside)
            if is_unset and sign[-1] == "?":
                state.complaints.append(f"{name} is not set")
            values = None if sign[-1] == "+" else values
        elif sign:
            values = _edited(
                values or [], sign, operand, state, is_list=every in {"@", "*"}, name=name
            )
        if prefix == "#":
            values, every = (
                [
                    str(
                        len(values or ())
                        if every in {"@", "*"}
                        else len(known((values or [""])[0]))
                    )
                ],
                None,
            )
    except Undecidable:
        return [_Piece(marked(source), True)]
    if every != "@" or not is_quoted:
        separator = (state.get("IFS") or " ")[0] if is_quoted else " "
        return [_Piece(separator.join(values or ()), is_quoted, not is_quoted)]
    return [piece for value in values or () for piece in (_NEXT_WORD, _Piece(value, True))][1:]


def _alternative(name: str, sign: str, operand: str, state: State, inside: str) -> list[_Piece]:
    if inside:  # inner double quotes only group, and single ones are plain text
        pieces = [
            piece for part in _split_at_quotes(operand) for piece in _pieces(part, state, inside)
        ]
    else:
        pieces = [piece._replace(is_split=not piece.is_quoted) for piece in _pieces(operand, state)]
    if sign[-1] == "=":
        state.set(name, _joined(pieces))
    return pieces or [_Piece("", bool(inside))]


def _split_at_quotes(text: str) -> Iterator[str]:
    start = at = 0
    while at < len(text):
        if text[at] == '"':
            yield text[start:at]
            start = at + 1
        at = end_of(text, at, '"')
    yield text[start:]


def _edited(
    values: list[str], sign: str, operand: str, state: State, *, is_list: bool, name: str
) -> list[str]:
    if sign == ":":
        start, _, length = operand.partition(":")
        if name in "@*":
            items = [state.name, *values]
        else:
            items = values if is_list else list(known("".join(values)))
        rest = items[calculate(start, state) :][: calculate(length, state) if length else None]
        return rest if is_list else ["".join(rest)]
    texts = list(map(known, values))
    if sign[0] in "#%":
        return [trimmed(text, sign, expand_pattern(operand, state)) for text in texts]
    if sign[0] == "/":
        split_at = find_outside(operand, "/")
        pattern, new = (
            expand_pattern(operand[:split_at], state),
            expand_text(operand[split_at + 1 :], state),
        )
        return [replaced(text, sign, pattern, new) for text in texts]
    change, count = str.upper if sign[0] == "^" else str.lower, None if len(sign) == 2 else 1
    return [change(text[:count]) + (text[count:] if count else "") for text in texts]
