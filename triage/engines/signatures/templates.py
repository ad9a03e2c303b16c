"""Runs a signature's Jinja templates and expressions in a sandbox."""

from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any

from jinja2 import Template

from .sandbox import BoundedEnvironment, OverLimit, new_budget

_JINJA = BoundedEnvironment()
_LONGEST_SOURCE = 20_000


class BrokenTemplate(Exception):
    """Reports a mistake in a signature, which must not cost the rest of the diagnosis."""


class SlowTemplate(BrokenTemplate):
    """Reports a template that is over a limit, and so is not worth another try."""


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
        with new_budget():
            yield
    except OverLimit as error:
        raise SlowTemplate(str(error)) from error
    except Exception as error:
        raise BrokenTemplate(f"{type(error).__name__}: {error}") from error


@cache
def _template(source: str) -> Template:
    return _JINJA.from_string(_short(source))


@cache
def _expression(source: str) -> Callable[..., Any]:
    return _JINJA.compile_expression(_short(source), undefined_to_none=False)


def _short(source: str) -> str:
    if len(source) > _LONGEST_SOURCE:
        raise OverLimit(f"a template has over {_LONGEST_SOURCE:,} characters")
    return source
