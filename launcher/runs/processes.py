"""Knows a run's processes by more than their PIDs, and ends them."""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

from ...triage.errors import UserError
from ..storage import read_record, write_record

RUN_TAG = "TRAINMEDIC_RUN_ID"

_MEMBERS_FILE = "members.json"
_ESCALATION = ((signal.SIGINT, 10.0), (signal.SIGTERM, 5.0), (getattr(signal, "SIGKILL", 9), 4.0))
_AFTER_THE_TRAINER_SECONDS = 2.0
_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class ProcessId:
    boot_id: str
    pid: int
    start_ticks: int

    @staticmethod
    def of(pid: int) -> ProcessId | None:
        """None once the process has exited, reaped or not."""
        fields = stat_fields(pid)
        return ProcessId(_boot_id(), pid, int(fields[19])) if fields else None

    @staticmethod
    def own() -> ProcessId:
        found = ProcessId.of(os.getpid())
        assert found
        return found

    def is_alive(self) -> bool:
        return ProcessId.of(self.pid) == self

    def is_of_this_boot(self) -> bool:
        return self.boot_id == _boot_id()

    def send(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            if self.is_alive():
                os.kill(self.pid, number)

    def is_supervisor(self) -> bool:
        return ".runs.supervisor " in self.command()

    def command(self) -> str:
        return _read(self.pid, "cmdline").replace(b"\0", b" ").decode(errors="replace").strip()


def _read(pid: int, name: str) -> bytes:
    try:
        with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:  # noqa: PTH123 (a hot path)
            return file.read()
    except OSError:
        return b""


def stat_fields(pid: int) -> list[bytes]:
    """Of /proc/PID/stat, from the state on. Empty for a process that has exited."""
    fields = _read(pid, "stat").rpartition(b")")[2].split()
    is_gone = not fields or (fields[0] in b"ZX" and fields[17] == b"1")  # or threads outlive it
    return [] if is_gone else fields


def variable_of(pid: int, name: str) -> str | None:
    _, found, rest = (b"\0" + _read(pid, "environ")).partition(f"\0{name}=".encode())
    return rest.partition(b"\0")[0].decode(errors="replace") if found else None


def family(roots: Iterable[ProcessId], tag: str | None = None) -> set[ProcessId]:
    """These, whatever carries the tag, and all their descendants."""
    children: dict[int, list[int]] = {}
    pending = [root.pid for root in roots if root.is_alive()]
    for pid in map(int, filter(str.isdecimal, os.listdir("/proc"))):  # noqa: PTH208 (a hot path)
        if fields := stat_fields(pid):
            children.setdefault(int(fields[1]), []).append(pid)
            if tag and variable_of(pid, RUN_TAG) == tag:
                pending.append(pid)
    pids: set[int] = set()
    while pending:
        if (pid := pending.pop()) not in pids:
            pids.add(pid)
            pending += children.get(pid, [])
    return set(filter(None, map(ProcessId.of, pids)))


def members(
    folder: Path, supervisor: ProcessId, known: Iterable[ProcessId | None] = ()
) -> set[ProcessId]:
    """The supervisor adopts orphans. Without it, its last list and the tag still find them."""
    is_real = supervisor.is_supervisor()  # at first, the launching process stands in
    roots = {*filter(None, known), *recorded_members(folder), *([supervisor] if is_real else [])}
    found = family(roots, folder.name) - {supervisor}
    helpers = [
        item for item in found if item.pid == os.getpid() or ".runs.helper " in item.command()
    ]
    # A helper may have launched a retry, which is a run of its own.
    retries = [item for item in found if item.is_supervisor() and str(folder) not in item.command()]
    return found - family(retries) - set(helpers) if retries else found - set(helpers)


def record_members(folder: Path, found: Iterable[ProcessId]) -> None:
    with suppress(OSError):
        write_record(folder / _MEMBERS_FILE, {"processes": list(map(asdict, found))})


def recorded_members(folder: Path) -> list[ProcessId]:
    with suppress(UserError, KeyError, TypeError):
        return [ProcessId(**item) for item in read_record(folder / _MEMBERS_FILE)["processes"]]
    return []


def end_processes(folder: Path, supervisor: ProcessId, trainer: ProcessId | None) -> list[int]:
    """Interrupts the trainer as Ctrl+C would, then insists. Returns the PIDs that outlasted it."""
    known = {trainer} if trainer else set[ProcessId]()
    for number, patience in _ESCALATION:
        signalled: set[ProcessId] = set()
        deadline = time.monotonic() + patience
        while time.monotonic() < deadline:
            known = members(folder, supervisor, known)
            if not known:
                return []
            targets = known
            if number == signal.SIGINT and trainer and (trainer in known or signalled):
                # Ray and torchrun wind their own workers down, given the time.
                targets = {member for member in known if _group(member) == trainer.pid}
                if not targets:
                    break
            if number == signal.SIGINT and trainer not in known:
                deadline = min(deadline, time.monotonic() + _AFTER_THE_TRAINER_SECONDS)
            for member in targets - signalled:
                member.send(number)
            signalled |= targets
            time.sleep(_POLL_SECONDS)
    return sorted(member.pid for member in members(folder, supervisor, known))


def _group(process: ProcessId) -> int | None:
    with suppress(ProcessLookupError):
        return os.getpgid(process.pid)
    return None


@cache
def _boot_id() -> str:
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return ""
