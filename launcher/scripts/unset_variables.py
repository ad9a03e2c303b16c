"""Tells the unset variables that a command needs from those that its script leaves optional."""

import re
from collections.abc import Iterable
from pathlib import Path

from ..settings import is_python
from .trace import Call, Trace
from .unknowns import Unknowns

_LAUNCHERS = {"torchrun", "accelerate", "deepspeed"}


def demanded(call: Call, trace: Trace, unknowns: Unknowns) -> set[str]:
    """Returns the variables without which the script gives up, or may not reach the command."""
    names = {name for stop in trace.stops if stop.order <= call.order for name in stop.causes}
    names.update(name for doubt in call.doubts for name in doubt.causes)
    return names.intersection(unknowns.unset)


def used(call: Call, unknowns: Unknowns) -> set[str]:
    """Returns the variables that the marks in a command, its variables and its folder wait for."""
    return unknowns.causes_of([*call.command, *call.env.values(), call.folder])


def optional(call: Call, texts: Iterable[str], unknowns: Unknowns) -> set[str]:
    """Returns the variables that the script, whose files have these texts, lets be empty."""
    own = set(re.findall(r"(?m)(?:^|[\s;&|(])(\w+)\+?=", "\n".join(texts)))
    return unknowns.optional | {
        name
        for name, mark in unknowns.unset.items()
        if _only_adds(name, mark, call, unknowns, is_own=name in own)
    }


def _only_adds(name: str, mark: str, call: Call, unknowns: Unknowns, *, is_own: bool) -> bool:
    """Returns whether each use is a place for further options, or the end of a value.

    The second counts only if the script sets the variable itself, in a branch that it did not take.
    """
    command = call.command
    if name in unknowns.causes_of([*call.env.values(), call.folder]):
        return False
    places = [at for at, word in enumerate(command) if name in unknowns.causes_of([word])]

    def is_addition(at: int) -> bool:
        word = command[at]
        if not unknowns.without_unset(word):
            return _follows_options([unknowns.without_unset(text) or "x" for text in command[:at]])
        start, found, _ = word.partition(mark)
        return is_own and bool(found) and bool(re.search(r"[^=/\[,'\"]$", start))

    return bool(places) and all(map(is_addition, places))


def _follows_options(before: list[str]) -> bool:
    """Returns whether these words end in a complete option of the program, not of its launcher."""
    if before and (is_python(before[0]) or Path(before[0]).name in _LAUNCHERS):
        ends = [at + 1 for at, word in enumerate(before) if word.endswith(".py")]
        ends += [at + 2 for at, word in enumerate(before) if word in {"-m", "--module"}]
        before = before[max(ends, default=len(before)) :]
    has_option = any(word.startswith("-") or "=" in word for word in before)
    return has_option and ("=" in before[-1] or not before[-1].startswith("-"))
