"""Lets any process mask a run's own secrets, although no record holds their values.

The supervisor notes in secrets.json where the log first shows each one, and a reader takes the
value from there. Since a line can be read before it is noted, the supervisor and the trainer of a
live run also keep the values in a memory file, which only their user can open.
"""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...triage.core.errors import UserError
from ...triage.core.secrets import printed_forms, remember, secret_values
from ..host.app_log import logged
from ..host.small_files import exists, stamp
from ..host.storage import read_record, write_record
from .state import STATE_FILE, State

_FILE = "secrets.json"
_MEMORY_FILE = "trainmedic-secrets"
_LOGS = "*.log"
_CHUNK_BYTES = 1 << 20
_LONGEST_VALUE = 1 << 17  # the most that Linux allows for a variable or an argument

_learned: dict[Path, int] = {}  # the stamp of each run's record when it was last read


class Place(NamedTuple):
    name: str  # the secret's
    log: str  # the name of a file in the run's folder
    offset: int
    size: int


class SecretWatch:
    """Notes where a run's logs show its secrets. Make it before the trainer starts."""

    def __init__(self, folder: Path, env: Mapping[str, str], withheld: Mapping[str, str]) -> None:
        self._folder = folder
        # A supervisor that takes over is given no secrets, but the trainer still holds them.
        named = [*_held(folder), *secret_values(env), *withheld.items(), *secret_values(withheld)]
        self._names = {
            form.encode(errors="surrogateescape"): name
            for name, value in named
            for form in printed_forms(value)
        }
        self._places = _places(folder)
        self._read_to: dict[str, int] = {}
        self._is_saved = False
        if self._names:
            remember(value for _, value in named)
            os.write(os.memfd_create(_MEMORY_FILE, 0), json.dumps(named).encode())
            self.look()

    def look(self) -> None:
        """Searches what has been written since the last time."""
        if not self._names:
            return
        with logged(f"note the secrets in the log of {self._folder.name}", OSError):
            for log in self._folder.glob(_LOGS):
                self._search(log)
            if not self._is_saved:
                write_record(self._folder / _FILE, {"places": self._places})
                self._is_saved = True

    def _search(self, log: Path) -> None:
        size, at = log.stat().st_size, self._read_to.get(log.name, 0)
        if size == at:
            return
        if size < at:  # it was truncated
            at, self._is_saved = 0, False
            self._places = [place for place in self._places if place.log != log.name]
        shown = {_text_at(self._folder, place) for place in self._places if place.log == log.name}
        sought = {form: name for form, name in self._names.items() if form not in shown}
        overlap = max(map(len, sought), default=0)
        with log.open("rb") as file:
            for offset in range(at, size if sought else 0, _CHUNK_BYTES):
                start = file.seek(max(0, offset - overlap))
                chunk = file.read(overlap + _CHUNK_BYTES)
                for form in [form for form in sought if form in chunk]:
                    place = Place(sought.pop(form), log.name, start + chunk.index(form), len(form))
                    self._places.append(place)
                    self._is_saved = False
        self._read_to[log.name] = size


def learn_secrets(path: Path) -> None:
    """Has this process mask a run's secrets. It does nothing unless this is a run's log or folder.

    Call it after reading from the log, and before showing or storing what was read.
    """
    folder = path if os.path.isdir(path) else path.parent  # noqa: PTH112 (never raises)
    changed = stamp(folder / _FILE) if exists(folder / STATE_FILE) else None
    if changed is None or _learned.get(folder) == changed:
        return
    remember(value for _, value in _held(folder))
    # This comes second, since the record is complete once nobody holds the values.
    remember(_text_at(folder, place).decode(errors="surrogateescape") for place in _places(folder))
    _learned[folder] = changed


def _places(folder: Path) -> list[Place]:
    with suppress(UserError, KeyError, TypeError, ValueError):
        rows = read_record(folder / _FILE)["places"]
        return [Place(str(name), str(log), int(at), int(size)) for name, log, at, size in rows]
    return []


def _text_at(folder: Path, place: Place) -> bytes:
    with suppress(OSError, ValueError, OverflowError):
        log = folder / Path(place.log).name
        if log.is_file():
            with log.open("rb") as file:
                file.seek(place.offset)
                return file.read(min(abs(place.size), _LONGEST_VALUE))
    return b""


def _held(folder: Path) -> list[tuple[str, str]]:
    """Returns the names and values in the memory file of the run's supervisor or trainer."""
    with suppress(UserError, KeyError, TypeError, ValueError):
        state = State.load(folder)
        for process in filter(None, (state.supervisor, state.trainer)):
            if process.is_alive() and (held := _memory_file_of(process.pid)):
                return [(name, value) for name, value in json.loads(held)]
    return []


def _memory_file_of(pid: int) -> bytes:
    with suppress(OSError):  # the process has ended, or is another user's
        for link in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(OSError):  # the file was closed meanwhile
                if link.readlink().name.startswith(f"memfd:{_MEMORY_FILE}"):
                    return link.read_bytes()
    return b""
