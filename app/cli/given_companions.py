"""Applies the flags that give a run companions."""

from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ...launcher.settings import Settings, parse_gpus
from ...launcher.settings.companion import Companion, parse_seconds
from ...launcher.settings.companion_views import companion_named, with_command_line, with_companion
from ...triage.core.errors import UserError

_EDITS: dict[str, Callable[[Companion, str], Companion]] = {
    "gpus": lambda item, text: replace(item, gpus=parse_gpus(text) or ()),
    "ready": lambda item, text: replace(item, ready=text),
    "timeout": lambda item, text: replace(item, ready_seconds=parse_seconds(text)),
    "interpreter": lambda item, text: replace(item, interpreter=_absolute(text) or None),
    "folder": lambda item, text: replace(item, folder=text or None),
}


def with_given_companions(settings: Settings, arguments: Namespace) -> Settings:
    for name in arguments.no_companion:
        unwanted = companion_named(settings, name)
        kept = tuple(item for item in settings.companions if item is not unwanted)
        settings = replace(settings, companions=kept)
    for name, text in _pairs("--companion", arguments.companion):
        earlier = next((item for item in settings.companions if item.name == name), None)
        settings = with_companion(settings, with_command_line(earlier or Companion(name, ()), text))
    for word, edit in _EDITS.items():
        for name, text in _pairs(f"--companion-{word}", getattr(arguments, f"companion_{word}")):
            settings = with_companion(settings, edit(companion_named(settings, name), text))
    for name in arguments.companion_optional:
        optional = replace(companion_named(settings, name), is_optional=True)
        settings = with_companion(settings, optional)
    return settings


def _pairs(flag: str, given: Sequence[str]) -> Iterator[tuple[str, str]]:
    for assignment in given:
        name, equals, text = assignment.partition("=")
        if not equals or " " in name:
            raise UserError(f"{flag} takes a companion's name, = and a value; not {assignment!r}.")
        yield name, text


def _absolute(python: str) -> str:
    return str(Path(python).absolute()) if "/" in python else python
