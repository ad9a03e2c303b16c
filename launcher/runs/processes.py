"""Knows a run's processes by more than their PIDs, and ends them."""

from __future__ import annotations

import os
import signal
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import psutil

RUN_TAG = "TRAINMEDIC_RUN_ID"

_ESCALATION = ((signal.SIGINT, 10.0), (signal.SIGTERM, 5.0), (getattr(signal, "SIGKILL", 9), 5.0))
_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class ProcessId:
    boot_id: str
    pid: int
    start_ticks: int

    @staticmethod
    def of(pid: int) -> ProcessId | None:
        """None once the process has exited, reaped or not."""
        try:
            fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        except OSError:
            return None
        return None if fields[0] in b"ZX" else ProcessId(_boot_id(), pid, int(fields[19]))

    def is_alive(self) -> bool:
        return ProcessId.of(self.pid) == self

    def send(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            if self.is_alive():
                os.kill(self.pid, number)

    def descendants(self) -> list[psutil.Process]:
        with suppress(psutil.Error):
            found = psutil.Process(self.pid).children(recursive=True)
            if self.is_alive():
                return found
        return []


def end_processes(run_id: str, supervisor: ProcessId, trainer: ProcessId | None) -> list[int]:
    """Interrupts the trainer as Ctrl+C would, then insists. Returns the PIDs that outlasted it."""
    known = {trainer} if trainer else set[ProcessId]()
    for number, patience in _ESCALATION:
        signalled: set[ProcessId] = set()
        deadline = time.monotonic() + patience
        while time.monotonic() < deadline:
            known = _members(run_id, supervisor, known)
            if not known:
                return []
            targets = known
            if number == signal.SIGINT and trainer and (trainer in known or signalled):
                # Ray and torchrun wind their own workers down, given the time.
                targets = {member for member in known if _group(member) == trainer.pid}
                if not targets:
                    break
            for member in targets - signalled:
                member.send(number)
            signalled |= targets
            time.sleep(_POLL_SECONDS)
    return sorted(member.pid for member in _members(run_id, supervisor, known))


def _members(run_id: str, supervisor: ProcessId, known: set[ProcessId]) -> set[ProcessId]:
    """The supervisor adopts orphans. Without it, the tag in their environment still finds them."""
    roots = {member for member in known if member.is_alive()}
    parents: dict[int, list[int]] = {}
    tagged: list[int] = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            parents.setdefault(process.ppid(), []).append(process.pid)
            if process.environ().get(RUN_TAG) == run_id:
                tagged.append(process.pid)
    adopted = parents.get(supervisor.pid, []) if supervisor.is_alive() else []
    pending, pids = [*tagged, *adopted, *(root.pid for root in roots)], set[int]()
    while pending:
        pid = pending.pop()
        if pid not in pids:
            pids.add(pid)
            pending += parents.get(pid, [])
    found = (ProcessId.of(pid) for pid in pids - {os.getpid(), supervisor.pid})
    return {member for member in found if member}


def _group(process: ProcessId) -> int | None:
    with suppress(ProcessLookupError):
        return os.getpgid(process.pid)
    return None


@cache
def _boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
