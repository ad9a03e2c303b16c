"""Finds the statement of each frame of a traceback, and makes sure that it is the same one."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ....triage.core.crash_values import FrameValues, Variable
from ....triage.core.findings import Finding
from ....triage.parsing.frames import Frame
from ....triage.parsing.log import Log
from ....triage.parsing.tracebacks import Raised
from ...options.program_source import Module, last_name
from .files import SourceFiles
from .messages import fits, likeness, pieces_of
from .points import Point, point_at
from .syntax import header_of

_LONGEST_MESSAGE = 2000
_SHORTEST_START = 30  # of a source line that a paste has truncated or wrapped
_MOST_REPEATS = 200
_INLINE = {"<listcomp>", "<dictcomp>", "<setcomp>", "<genexpr>", "<lambda>"}


@dataclass(frozen=True)
class Place:
    """Holds one frame, with its statement in this machine's file."""

    frame: Frame
    point: Point
    line: int  # in this machine's file
    variables: Mapping[str, Variable]

    @property
    def statement(self) -> ast.stmt:
        return self.point.statement

    @property
    def tree(self) -> ast.Module:
        return self.point.module.tree

    @property
    def nodes(self) -> list[ast.stmt]:
        """Returns the statements around its line, outermost first."""
        return [point.statement for point in self.point.outwards()][::-1]

    @property
    def running(self) -> list[ast.AST]:
        """Returns the expressions that may have failed: those of its line, in a long statement."""
        header = [part for node in header_of(self.statement) for part in ast.walk(node)]
        starting = [
            node for node in header if isinstance(node, ast.expr) and node.lineno == self.line
        ]
        inside = [part for node in starting for part in ast.walk(node)]
        return list(dict.fromkeys(inside)) or header


def raised_by(finding: Finding, logs: Sequence[Log]) -> Raised | None:
    """Returns the exception that a finding quotes."""
    if not (evidence := finding.evidence):
        return None
    quoted = (
        raised
        for log in logs
        for raised in log.exceptions
        if any((row.number, row.file) == (evidence.line, evidence.file) for row in raised.lines)
    )
    return next(quoted, None)


class Stack:
    """Reads a frame's file only once something asks for it."""

    def __init__(
        self, raised: Raised, files: SourceFiles, recorded: Sequence[FrameValues] = ()
    ) -> None:
        self.files, self.frames = files, raised.all_frames
        self.exception = raised.type.rpartition(".")[2]
        self.message = raised.text.partition(":")[2].strip()[:_LONGEST_MESSAGE]
        self.differing: dict[int, Path] = {}  # files that lack their frame's statement
        self._recorded = _by_depth(self.frames, recorded)
        self._places: dict[int, Place | None] = {}
        files.prepare(self.frames)

    @property
    def innermost(self) -> int:
        return len(self.frames) - 1

    def place(self, depth: int) -> Place | None:
        if depth not in self._places:
            self._places[depth] = self._found(depth) if 0 <= depth <= self.innermost else None
        return self._places[depth]

    def is_raised_at(self, place: Place) -> bool:
        """Returns whether the statement raised on purpose, and did not fail on its way to that."""
        if place.point.depth != self.innermost:
            return False
        match place.statement:
            case ast.Assert():
                return self.exception == "AssertionError"
            case ast.Raise(exc=ast.Call(func=kind)) | ast.Raise(exc=ast.expr() as kind):
                name = last_name(kind)
                return name == self.exception or _is_a_kind_of_os_error(name, self.exception)
            case _:
                return False

    def _found(self, depth: int) -> Place | None:
        frame = self.frames[depth]
        for module in self.files.candidates(frame):
            if not module.is_parsed:
                continue
            if found := self._statement_in(module, depth):
                self.differing.pop(depth, None)
                return Place(frame, *found, self._variables(depth))
            if frame.source or depth == self.innermost:
                self.differing.setdefault(depth, module.path)
        return None

    def _statement_in(self, module: Module, depth: int) -> tuple[Point, int] | None:
        """Of the lines that fit best, takes the frame's own, or else the only one."""
        frame = self.frames[depth]
        lines = list(self._lines_like(frame, module, depth))
        if not frame.source and self.files.direct:  # a run of our own read this very file
            lines = [frame.line]
        lines.sort(key=lambda line: abs(line - frame.line))
        points = ((point_at(module, line, depth), line) for line in lines[:_MOST_REPEATS])
        fitting = [(point, line) for point, line in points if point and self._fits(point)]
        best = max((self._likeness(point) for point, _ in fitting), default=0)
        fitting = [pair for pair in fitting if self._likeness(pair[0]) == best]
        is_only = len(fitting) == 1 and len(lines) <= _MOST_REPEATS
        return fitting[0] if is_only or (fitting and fitting[0][1] == frame.line) else None

    def _likeness(self, point: Point) -> float:
        is_innermost = point.depth == self.innermost
        return likeness(pieces_of(point.statement), self.message) if is_innermost else 0

    def _lines_like(self, frame: Frame, module: Module, depth: int) -> Iterator[int]:
        """Without the frame's source, only the message can tell its statement."""
        if wanted := "".join(frame.source.split()):
            for number, line in enumerate(module.text.split("\n"), 1):
                text = "".join(line.split())
                if text == wanted or (len(wanted) >= _SHORTEST_START and text.startswith(wanted)):
                    yield number
        elif depth == self.innermost:
            for node in ast.walk(module.tree):
                if isinstance(node, ast.Raise | ast.Assert) and fits(pieces_of(node), self.message):
                    yield node.lineno

    def _fits(self, point: Point) -> bool:
        frame = self.frames[point.depth]
        name = getattr(point.scope.owner, "name", "<module>")
        if frame.function and frame.function not in {name, *_INLINE}:
            return False
        is_raised = self.is_raised_at(Place(frame, point, frame.line, {}))
        return not is_raised or fits(pieces_of(point.statement), self.message) is not False

    def _variables(self, depth: int) -> dict[str, Variable]:
        """A comprehension has a frame of its own, and also sees the names of the one around it."""
        own = {variable.name: variable for variable in self._recorded.get(depth, ())}
        frame = self.frames[depth]
        if frame.function in _INLINE and depth and self.frames[depth - 1][:2] == frame[:2]:
            return self._variables(depth - 1) | own
        return own


def _is_a_kind_of_os_error(name: str, exception: str) -> bool:
    """These are one class, which Python prints under the first name."""
    return exception == "OSError" and name in {"IOError", "EnvironmentError"}


def _by_depth(
    frames: Sequence[Frame], recorded: Sequence[FrameValues]
) -> dict[int, tuple[Variable, ...]]:
    """Pairs them from the innermost on, since a recursive function has several equal frames."""
    found: dict[int, tuple[Variable, ...]] = {}
    depth = len(frames)
    for values in reversed(recorded):
        key = (Path(values.path).name, values.line, values.function)
        for at in reversed(range(depth)):
            if (frames[at].path.rpartition("/")[2], frames[at].line, frames[at].function) == key:
                found[at], depth = values.variables, at
                break
    return found
