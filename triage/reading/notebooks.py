"""Rewrites the tracebacks of IPython, Jupyter and Colab in the form that Python prints."""

import re

from .files import RawLine
from .prefixes import strip_escapes

_START = re.compile(r"\s*[\w.]+ {2,}(Traceback \(most recent call last\))\s*$")
_CALL = r"(?:[\w<>]+\.)*(?P<function>\w+|<[^<>]+>)"
_FRAMES = tuple(
    re.compile(rf"\s*{form}")
    for form in (
        rf"File (?P<path>[^\s\"]\S*):\d+(?:, in {_CALL}|\s*$)",
        rf"(?P<path>Cell In ?\[\d+\]), line \d+(?:, in {_CALL}|\s*$)",
        rf"\[?(?P<path>\S+\.py|<ipython-input-[\w-]+>)(?:\]\(\S+\))? in {_CALL}(?:\(|\s*$)",
    )
)
_RAISING_LINE = re.compile(r"\s*-+> ?(\d+) +(.*)")
_OTHER_LINE = re.compile(r"\s*(?:\d+(?: .*)?|\(\.\.\.\).*)$")


def as_python_prints(lines: list[RawLine]) -> list[RawLine]:
    if not any(_RAISING_LINE.match(strip_escapes(row.text)) for row in lines if "->" in row.text):
        return lines
    result: list[RawLine] = []
    frame: re.Match[str] | None = None
    for number, raw in lines:
        text = strip_escapes(raw)
        if start := _START.match(text):
            result.append(RawLine(number, f"{start[1]}:"))
        elif found := next(filter(None, (form.match(text) for form in _FRAMES)), None):
            frame = found
        elif frame and (raising := _RAISING_LINE.match(text)):
            result.append(RawLine(number, _frame_line(frame, raising[1])))
            result.append(RawLine(number, f"    {raising[2]}"))
        elif not frame or (text.strip() and not _OTHER_LINE.match(text)):
            frame = None
            result.append(RawLine(number, raw))
    return result


def _frame_line(frame: re.Match[str], line: str) -> str:
    function = frame["function"] or "<module>"
    if function.startswith("<cell line"):
        function = "<module>"
    return f'  File "{frame["path"]}", line {line}, in {function}'
