"""Calls the program's functions so that a wrong signature is not taken for the dry run's error."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from ..hooks import wrap

Function = Callable[..., Any]


def forwarded(function: Function) -> Function:
    """Puts a frame that is nobody's between the caller and the function.

    Python raises the error about a call's arguments in the caller's frame, which would be ours.
    """

    def call(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)

    call.__code__ = call.__code__.replace(co_filename="<call>")
    return functools.wraps(function)(call)


def intercept(owner: Any, name: str, replacement: Function) -> None:
    """Wraps a function that the program calls with arguments of its own, if the owner has it."""

    def replace(original: Function, /, *args: Any, **kwargs: Any) -> Any:
        return replacement(forwarded(original), *args, **kwargs)

    if hasattr(owner, name):
        wrap(owner, name, replace)


def do_nothing(*_args: Any, **_kwargs: Any) -> None:
    """Stands in for a function that would reach a GPU or a server."""
