"""Expands a word as bash does, and marks what only running a command could give."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import NamedTuple

from .arithmetic import evaluate
from .effort import (
    COPIED_CHARACTER,
    COPIED_ITEM,
    PIECE,
    SCANNED_CHARACTER,
    SYSTEM_CALL,
    WORD,
    require_short,
)
from .escapes import unescaped
from .field_splitting import separators
from .file_patterns import matching_files
from .globs import has_wildcard, replaced, trimmed, with_braces_expanded
from .grammar import ESCAPED_BLANK, end_of, find_outside, past_plain
from .shell_state import State, next_index
from .substitutions import output_of
from .unknowns import MARK, Undecidable, known

_NAME = re.compile(r"[A-Za-z_]\w*|[\d@*#?$!-]", re.ASCII)
_PARAMETER = re.compile(
    r"([#!](?=.))?([A-Za-z_]\w*|\d+|[@*#?$!])(?:\[([^\]]*)\])?(:?[-=+?]|##?|%%?|/[/#%]?|\^\^?|,,?|:|)(.*)",
    re.DOTALL | re.ASCII,
)
_TILDE = re.compile(r"~[\w.-]*(?=[/:]|$)")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=", re.ASCII)


class _Piece(NamedTuple):
    text: str
    is_quoted: bool
    is_split: bool = False  # the result of an unquoted expansion


_NEXT_WORD = _Piece("\0", is_quoted=True)


def expand_word(word: str, state: State) -> list[str]:
    """Returns the arguments that it becomes."""
    if word and past_plain(word, 0) == len(word):
        state.effort.spend(WORD + len(word) * COPIED_CHARACTER)
        return [word]
    words: list[str] = []
    for variant in with_braces_expanded(word, state.effort):
        name = _ASSIGNMENT.match(variant)  # bash expands `a=~/x`, but not `a.b=~/x`
        start = name.end() if name else 0
        pieces = [_Piece(variant[:start], False)] if start else []
        pieces += _pieces(variant[start:], state, is_assigned=bool(name))
        for field in _fields(pieces, state):
            text = "".join(piece.text for piece in field)
            state.effort.spend(WORD + start * COPIED_CHARACTER)
            words += (has_wildcard(text) and _files(field, state)) or [text]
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


def _fields(pieces: list[_Piece], state: State) -> Iterator[list[_Piece]]:
    field: list[_Piece] = []
    for piece in pieces:
        for text, is_ended, is_kept_empty in _parts(piece, state):
            if text or (piece.is_quoted and piece is not _NEXT_WORD):
                field.append(_Piece(text, piece.is_quoted, piece.is_split))
            if is_ended and (field or is_kept_empty):
                yield field
                field = []
    if field:
        yield field


def _parts(piece: _Piece, state: State) -> Iterator[tuple[str, bool, bool]]:
    """Yields each text, whether a word ends after it, and whether it does so even if empty."""
    if piece is _NEXT_WORD:
        yield "", True, False
        return
    text, start = piece.text, 0
    if piece.is_split and text:
        since = len(state.unknowns.reads)
        try:
            for found in separators(text, state):
                yield text[start : found.start], True, found.is_visible
                start = found.end
        except Undecidable:
            text = state.unknowns.mark(f"{text}, split by IFS", since)
        state.unknowns.spread(text)
    yield text[start:], False, False


def _files(field: list[_Piece], state: State) -> list[str]:
    if not any(has_wildcard(piece.text) for piece in field if not piece.is_quoted):
        return []
    pattern = _as_pattern(field)
    try:
        return matching_files(pattern, state.folder, state.effort)
    except Undecidable:
        unknowns = state.unknowns
        return [unknowns.spread(unknowns.mark(f"the files {pattern}", len(unknowns.reads)))]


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
            state.effort.spend(0 if home else SYSTEM_CALL)
            new = [_Piece(home or os.path.expanduser(tilde[0]), True)]  # noqa: PTH111 (never raises)
        elif word[at] == "$" and end == at + 1 and (name := _NAME.match(word, end)):
            end = name.end()
            new = _parameter(name[0], word[at:end], state, inside)
        elif (plain := past_plain(word, at)) > at:
            end, new = plain, [_Piece(word[at:plain], bool(inside))]
        else:
            state.effort.spend((end - at) * SCANNED_CHARACTER)
            new = _part(word[at:end], state, inside)
        pieces += new
        added = sum(len(piece.text) for piece in new)
        at, length = end, length + added
        require_short(length)
        state.effort.spend(PIECE * max(len(new), 1) + added * COPIED_CHARACTER)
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
    since = len(state.unknowns.reads)
    try:
        if part.startswith("$((") and part.endswith("))"):
            text = str(calculate(part[3:-2], state))
        else:
            text = output_of(part[1:-1].removeprefix("("), state, expand_word)
    except Undecidable:
        text = state.unknowns.mark(part, since)
    return [_Piece(text, is_quoted, not is_quoted and not part.startswith("$(("))]


def _values(name: str, index: str | None, state: State, *, is_optional: bool) -> list[str] | None:
    if name in {"?", "$", "!", "-"}:
        raise Undecidable(name)
    if name in {"@", "*", "#"} or name.isdecimal():
        return _arguments(name, state, is_optional=is_optional)
    value = state.read(name, is_optional=is_optional or index in {"@", "*"})
    if index in {"@", "*"}:
        return list(value.values()) or None
    if index and state.target(name) not in state.variables and any(value.values()):
        raise Undecidable(name)
    key = subscript(name, index or "0", state)
    _require_count([value[before] for before in takewhile(key.__ne__, value)], state)
    return [value[key]] if key in value else None


def _arguments(name: str, state: State, *, is_optional: bool) -> list[str] | None:
    unknowns, count = state.unknowns, len(state.arguments)
    if name in {"@", "*"}:
        state.effort.handle(state.arguments)
        return [unknowns.seen(name, text) for text in state.arguments] or None
    if name == "#":
        return [str(_require_count(state.arguments, state))]
    position = int(name[:6])
    if not position:
        return [state.name]
    _require_count(state.arguments[: position - 1], state)
    text = state.arguments[position - 1] if position <= count else None
    if text is None and not is_optional and state.argument_offset is not None:
        text = unknowns.value_of_unset(str(position + state.argument_offset))
    return None if text is None else [unknowns.seen(name, text)]


def _require_count(items: list[str], state: State) -> int:
    """Returns the number of items, unless a mark among them may stand for several or none."""
    state.effort.handle(items)
    if state.unknowns.is_spread(items):
        state.unknowns.reads += state.unknowns.causes_of(items)
        raise Undecidable(" ".join(items))
    return len(items)


def subscript(name: str, index: str, state: State) -> str:
    if state.has(name, "A"):
        return known(expand_text(index, state))
    if (number := calculate(index, state)) >= 0:
        return str(number)
    _require_count(list(state.value(name).values()), state)
    return str(next_index(state.value(name)) + number)


def _parameter(body: str, source: str, state: State, inside: str) -> list[_Piece]:
    is_quoted, since = bool(inside), len(state.unknowns.reads)
    try:
        return _expanded_parameter(body, state, inside)
    except Undecidable:
        mark = state.unknowns.mark(source, since)
        if "@" in body and not body.startswith("#"):
            state.unknowns.spread(mark)
        return [_Piece(mark, is_quoted, not is_quoted and not body.startswith("#"))]


def _expanded_parameter(body: str, state: State, inside: str) -> list[_Piece]:
    parsed = _PARAMETER.fullmatch(body)
    if not parsed or (parsed[5] and not parsed[4]):
        raise Undecidable(body)
    prefix, name, index, sign, operand = parsed.groups()
    every = name if name in "@*" else index
    is_list, has_alternative = every in {"@", "*"}, sign.endswith(("-", "=", "+"))
    if prefix == "!" and not is_list:
        name, index = _indirect(name, index, state), None
    values = _values(name, index, state, is_optional=has_alternative)
    if prefix == "!" and is_list:
        _require_count(values or [], state)
        values = list(state.value(name))
    if has_alternative:
        if values is None and (sign[-1] == "+" or operand in {"", '""'}):
            state.unknowns.optional.add(name)  # the script is ready for it to be empty
        if _is_missing(values, sign, state) != (sign[-1] == "+"):
            return _alternative(name, sign, operand, state, inside)
        values = None if sign[-1] == "+" else values
    elif sign.endswith("?"):
        if values is None or (sign[0] == ":" and not state.unknowns.without_unset("".join(values))):
            state.complaints.append("".join(values or ()) or name)
    elif sign:
        values = _edited(values or [], sign, operand, state, is_list=is_list, name=name)
    if prefix == "#":
        items = values or []
        count = _require_count(items, state) if is_list else len(known("".join(items)))
        values, every = [str(count)], None
    if every != "@" or not inside:
        separator = _first_separator(state) if is_list else ""
        if inside or every == "*" or not is_list:
            return [_Piece(separator.join(values or ()), bool(inside), not inside)]
    items = [_Piece(value, bool(inside), not inside) for value in values or ()]
    return [piece for item in items for piece in (_NEXT_WORD, item)][1:]


def _first_separator(state: State) -> str:
    characters = state.get("IFS")
    return " " if characters is None else known(characters)[:1]


def _indirect(name: str, index: str | None, state: State) -> str:
    """Returns the name that `${!name}` reads."""
    other = known("".join(_values(name, index, state, is_optional=False) or ()))
    if not re.fullmatch(r"\w+", other, re.ASCII) or state.target(name) != name:
        raise Undecidable(name)
    return other


def _is_missing(values: list[str] | None, sign: str, state: State) -> bool:
    """Returns whether `${name:-…}` and its like take the variable as having no value."""
    if values is None or sign[0] != ":":
        return values is None
    text = state.unknowns.without_unset("".join(values))
    if sign[-1] == "+" and not MARK.sub("", text):
        known(text)
    return not text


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
        _require_count(items, state)
        first = calculate(start, state)
        state.effort.spend(len(items) * COPIED_ITEM)
        rest = items[first:] if first >= -len(items) else []
        rest = rest[: calculate(length, state) if length else None]
        return rest if is_list else ["".join(rest)]
    texts = list(map(known, values))
    if sign[0] in "#%":
        return [trimmed(text, sign, expand_pattern(operand, state), state.effort) for text in texts]
    if sign[0] == "/":
        split_at = find_outside(operand, "/")
        pattern, new = (
            expand_pattern(operand[:split_at], state),
            expand_text(operand[split_at + 1 :], state),
        )
        return _short_in_all(replaced(text, sign, pattern, new, state.effort) for text in texts)
    change, count = str.upper if sign[0] == "^" else str.lower, None if len(sign) == 2 else 1
    return [change(text[:count]) + (text[count:] if count else "") for text in texts]


def _short_in_all(texts: Iterable[str]) -> list[str]:
    kept, length = list[str](), 0
    for text in texts:
        kept.append(text)
        length += len(text)
        require_short(length)
    return kept
