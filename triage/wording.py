"""Fills a signature's templates with what one log and its settings show."""

import re
from collections.abc import Callable, Mapping
from functools import cache, cached_property
from typing import Any

from jinja2 import StrictUndefined, Template
from jinja2.sandbox import ImmutableSandboxedEnvironment

from . import pickle_globals
from .findings import Finding, Fix
from .log import Hit, Log
from .numbers import count, power_of_two_dividing, size
from .setup import Setup
from .signatures import Remedy, Signature

_JINJA = ImmutableSandboxedEnvironment(undefined=StrictUndefined)
_HELPERS: dict[str, Any] = {
    "count": count,
    "power_of_two_dividing": power_of_two_dividing,
    "size": size,
    "pickle_verdict": pickle_globals.verdict,
    "allow_list": pickle_globals.allow_list,
    "allow_snippet": pickle_globals.snippet,
}


class _OrNone(dict[str, Any]):
    def __missing__(self, key: str) -> None:
        return None


class Wording:
    """One signature, found at one place."""

    def __init__(self, signature: Signature, hit: Hit, log: Log, setup: Setup) -> None:
        self._signature, self._hit, self._log, self._setup = signature, hit, log, setup

    def applies(self) -> bool:
        return self._holds(self._signature.requires)

    def finding(self) -> Finding:
        signature = self._signature
        return Finding(
            id=signature.id,
            kind=signature.kind,
            severity="error",
            title=self._render(signature.title),
            explanation=self._render(signature.explanation),
            evidence=self._hit.evidence,
            fixes=tuple(self._fix(item) for item in signature.remedies if self._holds(item.when)),
        )

    def _fix(self, remedy: Remedy) -> Fix:
        title, detail = self._render(remedy.title), self._render(remedy.detail)
        options = self._setup.options
        if not remedy.set.keys() <= options.keys():
            # The framework is unknown, or has no such option: the words must do.
            return Fix(title, detail, "manual")
        changes = {
            options[role].name: _spelled(_expression(source)(**self._context))
            for role, source in remedy.set.items()
        }
        env = {name: self._render(value) for name, value in remedy.env.items()}
        return Fix(title, detail, remedy.safety, changes, env)

    def _holds(self, condition: str | None) -> bool:
        return condition is None or bool(_expression(condition)(**self._context))

    def _render(self, source: str) -> str:
        return re.sub(r"\n{3,}", "\n\n", _template(source).render(self._context)).strip()

    @cached_property
    def _context(self) -> Mapping[str, Any]:
        raised, options = self._hit.raised, self._setup.options
        frames = raised.frames if raised and raised.frames else self._log.frames
        names = {name for pattern in self._signature.patterns for name in pattern.names}

        def mentions(words: str) -> bool:
            return words in self._log.text

        return {
            **_HELPERS,
            **dict.fromkeys(names),
            **self._hit.values,
            "clue": {name: self._clue(name) for name in self._signature.clues},
            "frames": "\n".join(f"{frame.path}:{frame.function}" for frame in frames),
            "mentions": mentions,
            "framework": self._setup.framework,
            "own_run": self._setup.own_run,
            "env": _OrNone(self._setup.env),
            "option": _OrNone({role: item.name for role, item in options.items()}),
            "setting": _OrNone({role: _typed(item.value) for role, item in options.items()}),
            "is_default": _OrNone({role: item.is_default for role, item in options.items()}),
        }

    def _clue(self, name: str) -> dict[str, Any] | None:
        """The last such line before the error, or else the first after it."""
        hits = self._log.find(self._signature.clues[name])
        earlier = [hit for hit in hits if hit.first.number <= self._hit.first.number]
        hit = earlier[-1] if earlier else next(iter(hits), None)
        return hit and _OrNone({**hit.values, "line": hit.lines[0].number, "times": len(hits)})


@cache
def _template(source: str) -> Template:
    return _JINJA.from_string(source)


@cache
def _expression(source: str) -> Callable[..., Any]:
    return _JINJA.compile_expression(source, undefined_to_none=False)


def _typed(value: str | None) -> str | int | float | bool | None:
    if value is None or value.lower() in {"null", "none"}:
        return None
    if value.lower() in {"true", "false"}:
        return value.lower() == "true"
    if re.fullmatch(r"-?\d{1,18}", value):
        return int(value)
    return float(value) if re.fullmatch(r"-?\d*\.?\d+(?:e[+-]?\d{1,2})?", value) else value


def _spelled(value: object) -> str | None:
    if isinstance(value, bool):
        return str(value).lower()
    return None if value is None else str(value)
