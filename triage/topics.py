"""Places an error that no signature knows, where its type, wording and frame justify that."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import rtoml

from ..resources import FOLDER
from .findings import Kind
from .frames import Frame

_READ_CHARACTERS = 400  # what follows is mostly boilerplate advice


@dataclass(frozen=True)
class Topic:
    """resources/topics.toml explains the fields."""

    kind: Kind
    about: str
    signs: list[list[str]]
    step: str
    detail: str
    unless: Sequence[str] = ()


def topic_of(message: str, innermost: Frame | None) -> Topic | None:
    text = message[:_READ_CHARACTERS].lower()
    where = f"{innermost.path}:{innermost.function}".lower() if innermost else ""

    def shows(sign: str) -> bool:
        return bool(re.search(sign[1:], where) if sign[0] == "@" else re.search(sign, text))

    for topic in _topics():
        if not any(map(shows, topic.unless)) and any(all(map(shows, way)) for way in topic.signs):
            return topic
    return None


@cache
def _topics() -> list[Topic]:
    return [Topic(**table) for table in rtoml.load(FOLDER / "topics.toml")["topic"]]
