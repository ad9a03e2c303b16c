"""Places an error that no signature knows, where its type, wording and frame justify that."""

import re
from functools import cache
from typing import Literal

from ..core.data_files import Table, read_data_file
from ..core.findings import Kind
from ..parsing.frames import Frame, library_of

_READ_CHARACTERS = 400  # what follows is mostly boilerplate advice


class Topic(Table, frozen=True):
    """Describes a table of resources/topics.toml, which explains the fields."""

    kind: Kind
    about: str
    signs: list[list[str]]
    step: str
    detail: str
    unless: tuple[str, ...] = ()
    is_last_resort: bool = False


def topic_of(message: str, innermost: Frame | None) -> Topic | None:
    text = message[:_READ_CHARACTERS].lower()
    if condition := text.partition(": assert ")[2]:  # its names are the only words that it has
        text += " " + re.sub(r"[_.]", " ", condition)
    where = f"{innermost.path}:{innermost.function}".lower() if innermost else ""
    where = f"library {where}" if innermost and library_of(innermost) else where

    def shows(sign: str) -> bool:
        return bool(re.search(sign[1:], where) if sign[0] == "@" else re.search(sign, text))

    for topic in _topics():
        if not any(map(shows, topic.unless)) and any(all(map(shows, way)) for way in topic.signs):
            return topic
    return None


@cache
def _topics() -> list[Topic]:
    return read_data_file("topics.toml", dict[Literal["topic"], list[Topic]])["topic"]
