"""Implements Bash's 64-bit integer arithmetic."""

import operator
import re
from collections.abc import Callable
from functools import partial

from .effort import PIECE, SCANNED_CHARACTER, WORD
from .shell_state import State
from .unknowns import MARK, Undecidable, known

_TOKEN = re.compile(r"\s*([\w#]+|\+\+|--|\*\*|&&|\|\||<<|>>|[-+*/%<>=!]=|\S)", re.ASCII)
_DEEPEST = 40
_STORED = re.compile(
    r"\b([A-Za-z_]\w*+)(?:\[[^\]]{0,200}\])?\s*+(?:(?:[-+*/%&|^]|<<|>>)?=(?!=)|\+\+|--)"
    r"|(?:\+\+|--)\s*([A-Za-z_]\w*)",
    re.ASCII,
)


def _quotient(left: int, right: int) -> int:
    return abs(left) // abs(right) * (-1 if (left < 0) != (right < 0) else 1)


def _power(left: int, right: int) -> int:
    if right < 0:
        raise ValueError(right)
    return pow(left, right, 1 << 64)


# Loosest first.
_LEVELS: list[dict[str, Callable[[int, int], int]]] = [
    {"||": lambda a, b: bool(a or b)},
    {"&&": lambda a, b: bool(a and b)},
    {"|": lambda a, b: a | b},
    {"^": lambda a, b: a ^ b},
    {"&": lambda a, b: a & b},
    {"==": operator.eq, "!=": operator.ne},
    {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge},
    {"<<": lambda a, b: a << (b & 63), ">>": lambda a, b: a >> (b & 63)},
    {"+": operator.add, "-": operator.sub},
    {"*": operator.mul, "/": _quotient, "%": lambda a, b: a - b * _quotient(a, b)},
    {"**": _power},
]
_BINARY = {
    sign: (level, function)
    for level, table in enumerate(_LEVELS)
    for sign, function in table.items()
}
_UNARY: dict[str, Callable[[int], int]] = {
    "-": operator.neg,
    "+": operator.pos,
    "--": operator.pos,
    "!": operator.not_,
    "~": operator.invert,
}


def stored_names(text: str) -> list[str]:
    """Returns the variables that an expression assigns."""
    return [first or second for first, second in _STORED.findall(text)]


def evaluate(text: str, state: State, depth: int = 0) -> int:
    """Evaluates text whose `$` expansions are done. A wrong expression raises Undecidable too.

    What such an expression would assign is marked.
    """
    state.effort.spend(WORD + len(text) * SCANNED_CHARACTER)
    stored, since = stored_names(MARK.sub("0", text)), len(state.unknowns.reads)
    for name in stored:  # a counter needs no first value
        state.variables.setdefault(name, {})
    try:
        return _evaluated(text, state, depth)
    except Undecidable:
        # An unset variable later in the expression is asked for together with the first.
        for name in re.findall(r"(?<![\w#])[A-Za-z_]\w*", MARK.sub("0", text), re.ASCII):
            state.read(name)
        mark = state.unknowns.mark(f"(({text}))", since)
        state.unknowns.blame([mark], state.unknowns.causes_of([text]))
        for name in stored:
            state.put(name, {"0": state.unknowns.spread(mark) if "[" in text else mark})
        raise


def _evaluated(text: str, state: State, depth: int) -> int:
    tokens = _TOKEN.findall(known(text).rstrip())[::-1]
    state.effort.spend(len(tokens) * PIECE)
    if not tokens:
        return 0
    try:
        value = _Expression(tokens, state, depth).sequence() if depth < _DEEPEST else None
    except (ArithmeticError, ValueError, IndexError, RecursionError):
        value = None
    if value is None or tokens:
        raise Undecidable(text)
    return value


def _wrapped(value: int) -> int:
    return (int(value) + (1 << 63)) % (1 << 64) - (1 << 63)


class _Expression:
    def __init__(self, tokens: list[str], state: State, depth: int) -> None:
        self._tokens, self._state, self._depth = tokens, state, depth

    def _takes(self, *signs: str) -> str | None:
        return self._tokens.pop() if self._tokens and self._tokens[-1] in signs else None

    def sequence(self) -> int:
        value = self._assignment()
        return self.sequence() if self._takes(",") else value

    def _assignment(self) -> int:
        tokens = self._tokens
        if len(tokens) > 2 and tokens[-1].isidentifier() and re.fullmatch(r"[-+*/%]?=", tokens[-2]):
            name, sign = tokens.pop(), tokens.pop()[:-1]
            value = self._assignment()
            return self._store(name, _BINARY[sign][1](self._read(name), value) if sign else value)
        value = self._binary(0)
        if not self._takes("?"):
            return value
        if_true = self._branch(self.sequence, is_taken=bool(value))
        self._takes(":")
        if_false = self._branch(self._assignment, is_taken=not value)
        return if_true if value else if_false

    def _branch(self, parse: Callable[[], int], *, is_taken: bool) -> int:
        """A branch that is not taken is parsed, and sets nothing."""
        outer = self._state
        self._state = outer if is_taken else outer.copy()
        value = parse()
        self._state = outer
        return value

    def _binary(self, least: int) -> int:
        value = self._operand()
        while self._tokens and _BINARY.get(self._tokens[-1], (-1,))[0] >= least:
            sign = self._tokens.pop()
            level, function = _BINARY[sign]
            tighter = level if sign == "**" else level + 1  # `**` groups from the right
            is_skipped = sign == ("||" if value else "&&")
            right = self._branch(partial(self._binary, tighter), is_taken=not is_skipped)
            value = _wrapped(function(value, right))
        return value

    def _operand(self) -> int:
        token = self._tokens.pop()
        if token == "(":
            value = self.sequence()
            self._tokens.pop()
            return value
        if token in {"++", "--"} and self._tokens[-1].isidentifier():
            name = self._tokens.pop()
            return self._store(name, self._read(name) + int(f"{token[0]}1"))
        if token in _UNARY:
            return _wrapped(_UNARY[token](self._operand()))
        if token.isidentifier():
            value = self._read(token)
            if step := self._takes("++", "--"):
                self._store(token, value + int(f"{step[0]}1"))
            return value
        base, _, digits = token.rpartition("#")
        unstated = 8 if re.match(r"0\d", digits) else 0  # 0 lets Python tell it by the prefix
        return _wrapped(int(digits, int(base) if base else unstated))

    def _read(self, name: str) -> int:
        index = 0
        if self._takes("["):
            if self._state.has(name, "A"):
                raise Undecidable(name)
            index = self.sequence()
            self._tokens.pop()
            if index < 0 or self._tokens[-1:] in (["++"], ["--"]):
                raise Undecidable(name)
        value = self._state.read(name)
        if self._state.unknowns.is_spread(value.values()):
            raise Undecidable(name)
        return evaluate(value.get(str(index), ""), self._state, self._depth + 1)

    def _store(self, name: str, value: int) -> int:
        self._state.set(name, str(_wrapped(value)))
        return _wrapped(value)
