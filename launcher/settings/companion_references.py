"""Fills in what a run and its companions share: free ports, and the trainer's options."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from . import Settings
from .companion_views import with_texts

# Holds a random key, which a run with companions gets anew at each start. It is never stored.
RUN_KEY = "TRAINMEDIC_RUN_KEY"

_PORT = re.compile(r"<port:([^<>\s]+)>")
_OPTION = re.compile(r"<option:([^<>\s]+)>")
_FIRST_EXAMPLE_PORT = 49152


def port_names(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(name for text in texts for name in _PORT.findall(text)))


def option_names(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(name for text in texts for name in _OPTION.findall(text)))


def companion_texts(settings: Settings) -> list[str]:
    return [text for companion in settings.companions for text in companion.texts]


def with_ports(text: str, ports: Mapping[str, int]) -> str:
    """Leaves a port that no companion names as it is, since the text may mean something else."""
    return _PORT.sub(lambda found: str(ports.get(found[1], found[0])), text)


def with_options(text: str, values: Mapping[str, str]) -> str:
    return _OPTION.sub(lambda found: values.get(found[1], found[0]), text)


def with_filled_ports(settings: Settings, port_for: Callable[[int], int]) -> Settings:
    """`port_for` gets each port's place among the ports, counted from 0."""
    names = port_names(companion_texts(settings))
    if not names:
        return settings
    ports = {name: port_for(place) for place, name in enumerate(names)}

    def filled(text: str) -> str:
        return with_ports(text, ports)

    return replace(
        settings,
        command=tuple(map(filled, settings.command)),
        env={name: filled(text) for name, text in settings.env.items()},
        companions=tuple(with_texts(item, filled) for item in settings.companions),
    )


def with_example_ports(settings: Settings) -> Settings:
    """Returns settings for what starts no companion, and still needs numbers, such as a check."""
    return with_filled_ports(settings, lambda place: _FIRST_EXAMPLE_PORT + place)
