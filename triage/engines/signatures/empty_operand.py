"""Names what was empty, where a signature knows only that something was."""

import re
from dataclasses import replace

from ...core.findings import Finding
from ...parsing.frames import Frame, library_of, place
from ...parsing.log import Hit
from ...parsing.reductions import Operand, operands

_BUILTIN = re.compile(r"\b(max|min)\( ?\) (?:arg is|iterable argument is)")
_REDUCTION = re.compile(
    r"\b(\w+)\(\):? (?:Expected reduction|input tensor must|cannot compute)"
    r"|reduction (?:function|operation) (max|min)"
)
_LATER_DIMENSION = re.compile(r"reduction dim [1-9]")
_REFUSING_LIBRARIES = {"numpy", "pandas", "python", "torch"}
_CALLS_BY_WORDS = {
    "reshape": {"reshape", "view"},
    "stack": {"stack", "vstack", "hstack"},
    "cat": {"cat", "concat", "concatenate", "vstack", "hstack"},
    "sequences": {"pad_sequence"},
}


def with_empty_operand(finding: Finding, hit: Hit) -> Finding:
    frame = _calling_frame(hit)
    if not frame or not frame.source:
        return finding
    found = _operands(frame.source, hit.evidence.text)
    if not found:
        if frame.function == "<module>":
            return finding
        return replace(finding, explanation=f"{finding.explanation} It arose at {place(frame)}.")
    if len(found) > 1:
        codes = " and ".join(f"`{item.code}`" for item in found)
        what = f"At {place(frame)}, one of {codes} is empty."
        return replace(finding, explanation=f"{what}\n\n{finding.explanation}")
    code, reason = found[0]
    is_about_rows = not _LATER_DIMENSION.search(hit.evidence.text)
    why = f", because {reason}" if reason and is_about_rows else ""
    what = f"At {place(frame)}, `{code}` is empty{why}."
    values = {**finding.values, "operand": code}
    return replace(finding, explanation=f"{what}\n\n{finding.explanation}", values=values)


def _calling_frame(hit: Hit) -> Frame | None:
    """Returns the innermost frame outside the library that refused the call."""
    frames = hit.raised.all_frames if hit.raised else []
    outside = (frame for frame in reversed(frames) if library_of(frame) not in _REFUSING_LIBRARIES)
    return next(outside, None)


def _operands(line: str, message: str) -> list[Operand]:
    if builtin := _BUILTIN.search(message):
        return operands(line, {builtin[1]}, is_builtin=True)
    if reduction := _REDUCTION.search(message):
        name = reduction[1] or reduction[2]
        return operands(line, {name, f"a{name}", f"nan{name}"})
    names = (calls for words, calls in _CALLS_BY_WORDS.items() if words in message)
    return operands(line, next(names, ()))
