"""Chooses the frames and the variables of a traceback that are worth recording."""

from __future__ import annotations

import re
import sys
import time
from collections import deque
from collections.abc import Iterator
from types import (
    BuiltinFunctionType,
    FrameType,
    FunctionType,
    MethodType,
    ModuleType,
    TracebackType,
)
from typing import Any

from .arrays import ArrayReader, is_array
from .objects import MISSING, class_of, contents, entries, entry, is_a, item, lineage, stored
from .references import Reference, Step, failing_lines, references
from .summaries import listed_keys, summary

_MOST_FRAMES = 100
_FRAMES_OF_EACH_SORT = 3
_MOST_VARIABLES = 64
_LONGEST_NAME = 200
_HAS_FAST_LOCALS = 1  # inspect.CO_OPTIMIZED
_CODE = (ModuleType, type, FunctionType, BuiltinFunctionType, MethodType)
_NO_PYTHON = re.compile(r"\.(?:pyx|pxi)$|^<frozen ")
_PLUMBING = re.compile(
    r"/lib/python[\d.t]+/(?!site-|dist-)|-packages/(?:torch|numpy|pandas|omegaconf|tensordict)/"
)
_INSTALLED = re.compile(r"/lib/python\d|-packages/")


def levels_of(traceback: TracebackType | None) -> list[TracebackType]:
    """Returns a traceback's innermost levels, innermost last."""
    levels: deque[TracebackType] = deque(maxlen=_MOST_FRAMES)
    while traceback is not None:
        levels.append(traceback)
        traceback = traceback.tb_next
    return list(levels)


def place_of(level: TracebackType) -> tuple[str, int, str]:
    code = level.tb_frame.f_code
    return code.co_filename, level.tb_lineno or 0, code.co_name


def chosen(levels: list[TracebackType]) -> list[int]:
    """Returns the innermost levels, those outside of basic libraries, and the user's own."""
    paths = {at: place_of(level)[0] for at, level in enumerate(levels)}
    inner = [at for at in reversed(paths) if not _NO_PYTHON.search(paths[at])]
    callers = [at for at in inner if not _PLUMBING.search(paths[at])]
    own = [at for at in inner if not _INSTALLED.search(paths[at])]
    # A checkout of a framework looks like the user's code, so more of those are taken.
    most = _FRAMES_OF_EACH_SORT
    return sorted({*inner[:most], *callers[:most], *own[: 2 * most]}, reverse=True)


def variables_of(
    level: TracebackType, arrays: ArrayReader, deadline: float
) -> list[dict[str, Any]]:
    """Returns the summaries, with those first that are used nearest to the failing line."""
    variables: list[dict[str, Any]] = []
    own = _locals_of(level.tb_frame)
    for reference, value, in_statement in _values(level, own, deadline):
        if len(variables) == _MOST_VARIABLES or time.monotonic() > deadline:
            break
        facts = summary(reference.name, value, arrays)
        # Of a global such as a logger or `torch.long`, the type alone tells nothing.
        is_local = reference.root in own and not is_a(own[reference.root], _CODE)
        is_telling = is_local or value is None or facts.keys() != {"name", "type"}
        if is_telling and len(reference.name) <= _LONGEST_NAME:
            variables.append({**facts, "in_statement": True} if in_statement else facts)
    return variables


def _values(
    level: TracebackType, own: dict[str, Any], deadline: float
) -> Iterator[tuple[Reference, Any, bool]]:
    frame, code = level.tb_frame, level.tb_frame.f_code
    lines = failing_lines(code, level.tb_lasti, place_of(level)[1])

    def distance(use: tuple[int, Reference]) -> tuple[bool, int]:
        """What comes after the failing line has not run yet, except in a loop."""
        return use[0] >= lines.stop, 0 if use[0] in lines else abs(use[0] - lines.start)

    uses = sorted(references(code, code.co_filename), key=distance)
    in_statement = {reference for line, reference in uses if line in lines}
    unused = [Reference(name) for name in own if name.isidentifier() and name[:2] != "__"]
    values: dict[Reference, Any] = {}

    def value_of(reference: Reference) -> Any:
        root, steps = reference
        if steps:
            return steps[-1].taken_from(values.get(Reference(root, steps[:-1]), MISSING))
        is_local = root in own or root in (*code.co_varnames, *code.co_cellvars, *code.co_freevars)
        return own.get(root, MISSING) if is_local else entry(frame.f_globals, root)

    for use in [*(reference for _, reference in uses), *unused]:
        if time.monotonic() > deadline:
            return
        for length in range(len(use.steps) + 1):
            reference = Reference(use.root, use.steps[:length])
            if reference not in values:
                value = values[reference] = value_of(reference)
                if value is not MISSING and not is_a(value, _CODE):
                    yield reference, value, use in in_statement
    for reference, value in list(values.items()):
        for inner, array in _arrays_in(reference, value):
            if inner not in values:
                values[inner] = array
                yield inner, array, False


def _arrays_in(reference: Reference, value: Any) -> Iterator[tuple[Reference, Any]]:
    """Yields a batch's tensors, since the function may only pass the batch on."""
    if ("verl", "DataProto") in lineage(value):
        reference, value = reference.then(Step("batch", True)), stored(value, "batch")
    if is_a(contents(value), dict):
        for key in listed_keys(contents(value)):
            if is_array(array := item(value, key)):
                yield reference.then(Step(key, False)), array


def _locals_of(frame: FrameType) -> dict[str, Any]:
    code, live = frame.f_code, frame.f_locals
    if not code.co_flags & _HAS_FAST_LOCALS:  # a class's body may have any mapping
        pairs = entries(live) if is_a(live, dict) else []
        return {name: value for name, value in pairs if class_of(name) is str}
    names = (*code.co_varnames, *code.co_cellvars, *code.co_freevars)
    own = {name: live[name] for name in names if name in live}
    # Before Python 3.13, that made a copy on the frame. It would keep a running function's tensors
    # alive. The references to it are the frame's, `live` and the argument, unless a debugger or
    # the program holds it too.
    if class_of(live) is dict and sys.getrefcount(live) == 3 and frame.f_trace is None:
        for name in own:
            del live[name]
    return own
