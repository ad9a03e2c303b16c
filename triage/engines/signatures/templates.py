"""Runs a signature's Jinja templates and expressions in a sandbox."""

from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any

from jinja2 import StrictUndefined, Template
from jinja2.sandbox import ImmutableSandboxedEnvironment

_JINJA = ImmutableSandboxedEnvironment(undefined=StrictUndefined)


class BrokenTemplate(Exception):
    """Reports a mistake in a signature, which must not cost the rest of the diagnosis."""


def render(source: str, context: Mapping[str, Any]) -> str:
    if "{" not in source:
        return source
    with _reporting():
        return _template(source).render(context)


def evaluate(source: str, context: Mapping[str, Any]) -> object:
    with _reporting():
        value = _expression(source)(**context)
        bool(value)  # an undefined name complains only when it is used
        return value


def check_syntax(templates: Iterable[str], expressions: Iterable[str]) -> None:
    with _reporting():
        for source in templates:
            _template(source)
        for source in expressions:
            _expression(source)


@contextmanager
def _reporting() -> Generator[None]:
    try:
        yield
    except Exception as error:
        raise BrokenTemplate(f"{type(error).__name__}: {error}") from error


@cache
def _template(source: str) -> Template:
    return _JINJA.from_string(source)


@cache
def _expression(source: str) -> Callable[..., Any]:
    return _JINJA.compile_expression(source, undefined_to_none=False)
