"""Cuts the lines around a statement out of its file, and finds the comment that is about it."""

import ast
import re
import tokenize
from contextlib import suppress

from ....triage.core.findings import RaisingSource
from .guards import Guard
from .points import Point
from .stack import Place
from .syntax import blocks_of, code

_MOST_LINES = 20
_LINES_ABOVE = 6
_LINES_BELOW = 2
_WIDEST = 200
_LONGEST_COMMENT = 400
_STATEMENTS_ABOVE = 2  # a comment often stands above the lines that compute the operands
_FOR_TOOLS = re.compile(
    r"(?i)noqa|(?:type|pylint|fmt|pragma|pyright|ruff|mypy):|!|-\*-|copyright|spdx|[-=#*]*$"
)


def raising_source(place: Place, guard: Guard | None) -> RaisingSource:
    point = place.point
    lines = point.module.text.split("\n")
    start = guard.start if guard else point
    first, last = _window(place, start.statement.lineno, len(lines))
    shown = [line[:_WIDEST].rstrip() for line in lines[first - 1 : last]]
    blank = next(at for at, line in enumerate(shown) if line)
    return RaisingSource(
        str(point.module.path),
        place.line,
        getattr(point.scope.owner, "name", "<module>"),
        first + blank,
        "\n".join(shown[blank:]).rstrip(),
        code(guard.condition) if guard else "",
        _comment(place, start, lines)[:_LONGEST_COMMENT],
    )


def _window(place: Place, start: int, length: int) -> tuple[int, int]:
    function = place.point.function
    top, bottom = (function.lineno, function.end_lineno or length) if function else (1, length)
    if function and bottom - top < _MOST_LINES:
        return top, bottom
    end = place.line if _is_compound(place.statement) else place.statement.end_lineno or place.line
    last = min(end + _LINES_BELOW, bottom, place.line + _MOST_LINES // 2)
    return max(start - _LINES_ABOVE, top, last - _MOST_LINES + 1), last


def _comment(place: Place, start: Point, lines: list[str]) -> str:
    """Takes the nearest comment: on the statement, above it, or on or above its test."""
    is_own_test = start.statement is place.point.owner and place.point.block is getattr(
        start.statement, "body", None
    )
    found = _trailing(lines[place.line - 1]) or _above(place.point, lines)
    if not found and is_own_test:
        found = _trailing(lines[start.statement.lineno - 1])
    return found or _above(start, lines)


def _above(point: Point, lines: list[str]) -> str:
    for index in range(point.index, max(point.index - _STATEMENTS_ABOVE, 0) - 1, -1):
        previous = point.block[index - 1] if index else None
        floor = (previous.end_lineno or 0) if previous else 0
        line = top = point.block[index].lineno
        while top - 1 > floor and lines[top - 2].lstrip().startswith("#"):
            top -= 1
        if top < line:
            return _words(lines[top - 1 : line - 1]) if top > 1 else ""  # not the file's header
        if floor != line - 1 or not isinstance(previous, ast.Assign | ast.AnnAssign):
            break
    return ""


def _trailing(line: str) -> str:
    with suppress(tokenize.TokenError, SyntaxError):
        for token in tokenize.generate_tokens(iter([line.strip() + "\n", ""]).__next__):
            if token.type == tokenize.COMMENT:
                return _words([token.string])
    return ""


def _words(comments: list[str]) -> str:
    texts = (comment.strip().lstrip("#").strip() for comment in comments)
    return " ".join(text for text in texts if not _FOR_TOOLS.match(text))


def _is_compound(statement: ast.stmt) -> bool:
    return any(block for _, block in blocks_of(statement))
