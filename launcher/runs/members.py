"""Reads and writes members.json, the processes that a run was last seen to have."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from ...triage.core.errors import UserError
from ..host.app_log import logged
from ..host.process_ids import ProcessId
from ..host.storage import read_record, write_record

_MEMBERS_FILE = "members.json"


def record_members(folder: Path, found: Iterable[ProcessId]) -> None:
    with logged(f"record the processes of {folder.name}", OSError):
        write_record(folder / _MEMBERS_FILE, {"processes": list(map(asdict, found))})


def recorded_members(folder: Path) -> list[ProcessId]:
    with suppress(UserError, KeyError, TypeError):
        return [ProcessId(**item) for item in read_record(folder / _MEMBERS_FILE)["processes"]]
    return []
