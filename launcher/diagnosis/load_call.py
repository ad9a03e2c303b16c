"""Tells whether a program's `torch.load` leaves `weights_only` to its default."""

import ast
import re
from contextlib import suppress
from pathlib import Path

from ...triage.parsing.frames import Frame
from ...triage.parsing.log import Hit, Log
from ..options.program_source import read_module, with_local_imports

_LARGEST_SOURCE = 1 << 20
_INSIDE_LOAD = re.compile(r"torch/serialization\.py$|allow_list_hook/sitecustomize\.py$")


def uses_the_default(log: Log, hit: Hit, folder: str | None) -> bool:
    """Returns False where that cannot be seen. Only our own run has a `folder`, and files here."""
    if not (caller := caller_of_load(log, hit)):
        return False
    calls = (folder and _calls_in_file(caller, folder)) or _calls_in_log(caller, log)
    return _all_use_the_default(calls)


def caller_of_load(log: Log, hit: Hit) -> Frame | None:
    """Returns the frame that called `torch.load`, if the log has it."""
    frames = log.frames_near(hit)
    inside = [at for at, frame in enumerate(frames) if _INSIDE_LOAD.search(frame.path)]
    return frames[inside[0] - 1] if inside and inside[0] else None


def always_uses_the_default(script: Path, folder: str) -> bool:
    """Returns whether the script, with its local imports, loads only in that way."""
    modules = with_local_imports(read_module(script), folder)
    return _all_use_the_default([call for item in modules for call in _load_calls(item.text)])


def _all_use_the_default(calls: list[ast.Call]) -> bool:
    return bool(calls) and all(
        keyword.arg not in {"weights_only", None} for call in calls for keyword in call.keywords
    )


def _calls_in_file(caller: Frame, folder: str) -> list[ast.Call]:
    path = Path(folder, caller.path)
    with suppress(OSError, ValueError):
        if path.is_file() and path.stat().st_size <= _LARGEST_SOURCE:
            calls = _load_calls(path.read_text(encoding="utf-8"))
            return [call for call in calls if call.lineno <= caller.line <= (call.end_lineno or 0)]
    return []


def _calls_in_log(caller: Frame, log: Log) -> list[ast.Call]:
    """A call that spans lines is printed in part, and so does not parse."""
    heading = f'{caller.path}", line {caller.line},'
    for at, line in enumerate(log.lines):
        if heading in line.text.replace("\\", "/"):
            later = (other for other in log.lines[at + 1 : at + 50] if other.worker == line.worker)
            return _load_calls(next((other.text.strip() for other in later), ""))
    return []


def _load_calls(source: str) -> list[ast.Call]:
    try:
        nodes = ast.walk(ast.parse(source))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []
    return [
        node
        for node in nodes
        if isinstance(node, ast.Call)
        and isinstance(node.func, ast.Attribute)
        and isinstance(node.func.value, ast.Name)
        and (node.func.value.id, node.func.attr) == ("torch", "load")
    ]
