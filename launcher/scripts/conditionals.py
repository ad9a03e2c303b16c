"""Decides `test`, `[ ]` and `[[ ]]`. Files are looked at, and never opened."""

import operator
import os
import re
from collections.abc import Callable
from pathlib import Path

from .arithmetic import stored_names
from .effort import PIECE, SCANNED_CHARACTER, SYSTEM_CALL
from .expansion import calculate, expand_pattern, expand_text, expand_word
from .globs import matcher
from .grammar import words_of
from .regex_match import searched
from .shell_state import State
from .unknowns import Undecidable, known

_FILE_TESTS: dict[str, Callable[[Path], bool]] = {
    "-e": os.path.exists,
    "-f": os.path.isfile,
    "-d": os.path.isdir,
    "-L": os.path.islink,
    "-s": lambda path: os.path.exists(path) and path.stat().st_size > 0,  # noqa: PTH110 (never raises)
    "-r": lambda path: os.access(path, os.R_OK),
    "-w": lambda path: os.access(path, os.W_OK),
    "-x": lambda path: os.access(path, os.X_OK),
}
_NUMBER_TESTS = {
    f"-{name}": getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")
}
_TEXT_TESTS = {
    "=": operator.eq,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
}
_BINARY = {*_NUMBER_TESTS, *_TEXT_TESTS, "=~"}
_EMPTINESS = re.compile(
    r"""(?:-[zn]\s+|(?:\[|&&|\|\||!)\s+(?=\S++\s++(?:\]|&&|\|\|)))"?\$\{?(\w+)"""
    r"""|\$\{?(\w+)\}?x?"?\s+[!=]?=\s+(?:""|''|"?x"?)\s"""
)


def decided(source: str, state: State) -> bool | None:
    """Returns whether `[ … ]`, `[[ … ]]` or `(( … ))` holds, or None if that cannot be known."""
    state.effort.spend(len(source) * SCANNED_CHARACTER)
    try:
        if source.startswith("((") and stored_names(source):
            return bool(calculate(source[2:-2], state))
        tested = [first or second for first, second in _EMPTINESS.findall(source)]
        with state.unknowns.in_condition(tested):
            if source.startswith("(("):
                return bool(calculate(source[2:-2], state))
            if source.startswith("[["):
                return holds(words_of(source[2:-2], with_operators=True), state, is_double=True)
            words = [value for word in words_of(source[1:-1]) for value in expand_word(word, state)]
            return holds(words, state, is_double=False)
    except Undecidable:
        return None


def holds(words: list[str], state: State, *, is_double: bool) -> bool:
    """`[[` takes its words as written, and `[` expanded. Raises Undecidable."""
    state.effort.spend(PIECE + len(words))
    is_comparison = len(words) == 3 and words[1] in _BINARY
    for signs, combine in ((("||", "-o"), any), (("&&", "-a"), all)):
        if not is_comparison and len(parts := _split(words, signs[not is_double])) > 1:
            return combine(holds(part, state, is_double=is_double) for part in parts)
    if not is_comparison and len(words) > 1 and words[0] == "!":
        return not holds(words[1:], state, is_double=is_double)
    if not is_comparison and words[:1] == ["("] and words[-1] == ")":
        return holds(words[1:-1], state, is_double=is_double)
    if is_double and is_comparison and words[1] in {"=", "==", "!="}:
        text = known(expand_text(words[0], state))
        is_match = matcher(expand_pattern(words[2], state), state.effort)(text)
        return is_match != (words[1] == "!=")
    if is_double and is_comparison and words[1] == "=~":
        return searched(words[0], words[2], state)
    return _simple(
        [known(expand_text(word, state) if is_double else word) for word in words], state, is_double
    )


def _split(words: list[str], sign: str) -> list[list[str]]:
    parts: list[list[str]] = [[]]
    depth = 0
    for word in words:
        depth += {"(": 1, ")": -1}.get(word, 0)
        if word == sign and not depth and parts[-1]:
            parts.append([])
        else:
            parts[-1].append(word)
    return parts


def _simple(words: list[str], state: State, is_double: bool) -> bool:
    match words:
        case [] | [_]:
            return any(words)
        case ["-z" | "-n" as sign, text]:
            return bool(text) == (sign == "-n")
        case ["-v", name]:
            if not name.isidentifier():
                raise Undecidable(name)
            return bool(state.value(name))
        case [sign, path] if sign in _FILE_TESTS:
            state.effort.spend(SYSTEM_CALL + (len(state.folder) + len(path)) / 10)
            return bool(path) and _FILE_TESTS[sign](Path(known(state.folder), path))
        case [left, sign, right] if sign in _TEXT_TESTS:
            return _TEXT_TESTS[sign](left, right)
        case [left, sign, right] if sign in _NUMBER_TESTS:
            if is_double:
                return _NUMBER_TESTS[sign](calculate(left, state), calculate(right, state))
            are_numbers = all(
                text.strip().removeprefix("-").isdecimal() and len(text) < 20
                for text in (left, right)
            )
            return are_numbers and _NUMBER_TESTS[sign](int(left), int(right))
        case [sign, _] if sign in _BINARY and not is_double:
            return False  # an unquoted variable was empty, and `[` complains
        case _:
            raise Undecidable(" ".join(words))
