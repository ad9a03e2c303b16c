"""Recognises a method that a base class leaves to its subclasses, and the class that lacks it."""

import ast
from typing import NamedTuple

from ...options.program_source import last_name
from .calls import callee
from .failure import Failure
from .stack import Place


class Unwritten(NamedTuple):
    title: str
    sentence: str


def unwritten_method(failure: Failure, place: Place) -> Unwritten | None:
    """Returns None unless the function does nothing but raise NotImplementedError."""
    function, base = place.point.function, place.point.class_name
    if failure.stack.exception != "NotImplementedError" or not failure.is_deliberate:
        return None
    if not function or place.point.owner is not function or place.point.index > _start(function):
        return None
    name = function.name
    if not base:
        return Unwritten(f"{name} has no code", f"`{name}` does nothing but raise this error.")
    leaves = f"`{base}` leaves `{name}` to its subclasses"
    actual = _class_of_self(failure, place)
    if not actual:
        title = f"a subclass of {base} must define {name}"
        return Unwritten(title, f"{leaves}, and the class of this object does not define it.")
    if actual == base:
        title = f"{base} has no {name} of its own"
        return Unwritten(title, f"{leaves}, and this object is a plain `{base}`.")
    if _calls_its_base(failure, place):
        title = f"{actual} calls {base}.{name}, which has no code"
        return Unwritten(title, f"{leaves}, so `{actual}` must not call `super().{name}`.")
    return Unwritten(
        f"{actual} does not define {name}", f"{leaves}, and `{actual}` does not define it."
    )


def _start(function: ast.FunctionDef | ast.AsyncFunctionDef) -> int:
    return int(ast.get_docstring(function) is not None)


def _class_of_self(failure: Failure, place: Place) -> str | None:
    if recorded := place.variables.get("self"):
        return recorded.type.rpartition(".")[2]
    made = failure.tracer.origins.construction(place.point)
    if made and isinstance(made.node, ast.Call):
        return last_name(callee(made.node))
    return None


def _calls_its_base(failure: Failure, place: Place) -> bool:
    caller = failure.stack.place(place.point.depth - 1)
    is_override = caller is not None and caller.frame.function == place.frame.function
    return bool(caller and is_override and "super()" in ast.unparse(caller.statement))
