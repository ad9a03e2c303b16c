"""Rewrites the errors that VS Code's debugger and notebooks show in the form that Python prints."""

import re

from .files import RawLine

_DEBUGGER = re.compile(
    r"\W{0,4}(?:Exception has occurred|发生异常|出现异常): (?P<type>[\w.]+)(?: +\(note: .*)?\s*$"
)
_CELL_TYPE = re.compile(r'\s*"name": "(?P<type>[\w.]*(?:Error|Exception))",\s*$')
_CELL_MESSAGE = re.compile(r'\s*"message": "(?P<message>.*?)(?:",)?\s*$')
_FRAME = re.compile(r'\s*File "')
_END = re.compile(r"\s*$|Traceback ")
_MOST_LINES = 400


def without_editor_forms(lines: list[RawLine]) -> list[RawLine]:
    result: list[RawLine] = []
    at = 0
    while at < len(lines):
        text = lines[at].text
        if ": " in text and (header := _DEBUGGER.match(text)):
            rewritten, used = _from_debugger(header["type"], lines[at : at + _MOST_LINES])
        elif '"name"' in text and (header := _CELL_TYPE.match(text)):
            rewritten, used = _from_cell(header["type"], lines[at : at + 2])
        else:
            rewritten, used = [lines[at]], 1
        result += rewritten
        at += used
    return result


def _from_debugger(exception: str, lines: list[RawLine]) -> tuple[list[RawLine], int]:
    """The debugger gives the message first, and then the frames from the innermost outwards."""
    message: list[RawLine] = []
    frames: list[list[RawLine]] = []
    for line in lines[1:]:
        if _FRAME.match(line.text):
            frames.append([line])
        elif _END.match(line.text) or (frames and not line.text.startswith(" ")):
            break
        else:
            (frames[-1] if frames else message).append(line)
    outermost_first = [line for frame in reversed(frames) for line in frame]
    first, *rest = message or [lines[0]._replace(text="")]
    start = lines[0]._replace(text="Traceback (most recent call last):")
    raised = first._replace(text=f"{exception}: {first.text}")
    return [start, *outermost_first, raised, *rest], 1 + len(message) + len(outermost_first)


def _from_cell(exception: str, lines: list[RawLine]) -> tuple[list[RawLine], int]:
    """A cell's copied error is JSON, whose traceback follows these two lines."""
    found = _CELL_MESSAGE.match(lines[-1].text)
    if not found:
        return lines[:1], 1
    number = lines[-1].number
    return [RawLine(number, f"{exception}: {found['message']}"), RawLine(number, "")], 2
