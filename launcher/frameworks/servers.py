"""Recognises the servers that run beside a trainer. Their data is in resources/servers.toml."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import takewhile
from pathlib import Path

from msgspec import field

from ...triage.core.data_files import Table, read_data_file
from ...triage.core.roles import Role
from ..settings import is_python

_SERVER_WORD = re.compile(
    r"(?i)(?:^|[\W_])(?:serve|server|serving|service|retriever|router|proxy|controller"
    r"|uvicorn|gunicorn|tensorboard)(?:$|[\W_])"
)
_PORT_OPTION = re.compile(r"(?:^| )(?:--port[ =]|port=)([0-9]{1,5}|<port:[^<>\s]+>)(?: |$)")
_WRAPPERS = {"uv", "run", "bash", "sh", "nohup", "setsid", "stdbuf", "env"}


class Server(Table, frozen=True):
    name: str  # of its companion
    words: tuple[str, ...]
    port: int | None = None  # where no option gives one
    health: str = ""  # the path that answers once it is ready
    roles: dict[Role, str] = field(default_factory=dict[Role, str])
    defaults: dict[str, str] = field(default_factory=dict[str, str])


@cache
def _servers() -> list[Server]:
    return read_data_file("servers.toml", dict[str, list[Server]])["server"]


def known_server(command: Sequence[str]) -> Server | None:
    start = f"{' '.join(_program_words(command))} "
    named = (item for item in _servers() for words in item.words if start.startswith(f"{words} "))
    return next(named, None)


def looks_like_server(command: Sequence[str]) -> bool:
    if known_server(command) or port_of(command):
        return True
    return any(map(_SERVER_WORD.search, _program_words(command)[:2]))


def port_of(command: Sequence[str]) -> str | None:
    if found := _PORT_OPTION.search(" ".join(command)):
        return found[1]
    server = known_server(command)
    return str(server.port) if server and server.port else None


def name_for(command: Sequence[str]) -> str:
    """Returns a name for the companion with this command."""
    if server := known_server(command):
        return server.name
    program = next(iter(_program_words(command)), "").removesuffix(".py").removesuffix(".sh")
    return re.sub(r"[^A-Za-z0-9_]+", "-", program).strip("-_")[:30] or "server"


def _program_words(command: Sequence[str]) -> list[str]:
    """Returns the program, script or module and its subcommands, without any folder."""

    def leads_to_it(word: str) -> bool:
        return word.startswith("-") or "=" in word or is_python(word) or word in _WRAPPERS

    names = [word if "=" in word else Path(word).name for word in command]
    start = len(list(takewhile(leads_to_it, names)))
    return list(takewhile(lambda word: not word.startswith("-"), names[start:]))
