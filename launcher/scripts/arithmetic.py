"""Implements Bash's 64-bit integer arithmetic."""

import operator
import re
from collections.abc import Callable

from .shell_state import State, Undecidable, known

_TOKEN = re.compile(r"\s*([\w#]+|\+\+|--|\*\*|&&|\|\||<<|>>|[-+*/%<>=!]=|\S)", re.ASCII)
_DEEPEST = 40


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


def evaluate(text: str, state: State, depth: int = 0) -> int:
    """Evaluates text whose `$` expansions are done. A wrong expression raises Undecidable too."""
    tokens = _TOKEN.findall(known(text))[::-1]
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
            name, sign, value = tokens.pop(), tokens.pop()[:-1], self._assignment()
            return self._store(name, _BINARY[sign][1](self._read(name), value) if sign else value)
        value = self._binary(0)
        if not self._takes("?"):
            return value
        if_true, _, if_false = self.sequence(), self._takes(":"), self._assignment()
        return if_true if value else if_false

    def _binary(self, least: int) -> int:
        value = self._operand()
        while self._tokens and _BINARY.get(self._tokens[-1], (-1,))[0] >= least:
            sign = self._tokens.pop()
            level, function = _BINARY[sign]
            right = self._binary(level if sign == "**" else level + 1)  # `**` groups from the right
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
        return evaluate(self._state.get(name) or "", self._state, self._depth + 1)

    def _store(self, name: str, value: int) -> int:
        self._state.set(name, str(_wrapped(value)))
        return _wrapped(value)
