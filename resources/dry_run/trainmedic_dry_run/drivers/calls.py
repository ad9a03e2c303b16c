"""Calls the program's functions so that a wrong signature is not taken for the dry run's error."""

from __future__ import annotations

from collections.abc import Callable, Generator
from contextlib import contextmanager
from typing import Any

from ..hooks import wrap

Function = Callable[..., Any]


@contextmanager
def _unchanged() -> Generator[None]:
    yield


def forwarded(function: Function) -> Function:
    """Puts a frame of the standard library between the caller and the function.

    Python raises the error about a call's arguments in the caller's frame, which would be ours.
    """
    return _unchanged()(function)


def intercept(owner: Any, name: str, replacement: Function) -> None:
    """Wraps a function that the program calls with arguments of its own, if the owner has it."""

    def replace(original: Function, /, *args: Any, **kwargs: Any) -> Any:
        return replacement(forwarded(original), *args, **kwargs)

    if hasattr(owner, name):
        wrap(owner, name, replace)


def do_nothing(*_args: Any, **_kwargs: Any) -> None:
    """Stands in for a function that would reach a GPU or a server."""
