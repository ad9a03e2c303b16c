"""Knows a process by more than its PID, and finds its descendants."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

RUN_TAG = "TRAINMEDIC_RUN_ID"


@dataclass(frozen=True)
class ProcessId:
    boot_id: str
    pid: int
    start_ticks: int

    @staticmethod
    def of(pid: int) -> ProcessId | None:
        """Returns none once the process has exited, reaped or not."""
        fields = stat_fields(pid)
        return ProcessId(_boot_id(), pid, int(fields[19])) if fields else None

    @staticmethod
    def own() -> ProcessId:
        found = ProcessId.of(os.getpid())
        assert found
        return found

    @staticmethod
    def nobody() -> ProcessId:
        return ProcessId(_boot_id(), 0, 0)

    def is_alive(self) -> bool:
        return ProcessId.of(self.pid) == self

    def is_of_this_boot(self) -> bool:
        return self.boot_id == _boot_id()

    def send(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            if self.is_alive():
                os.kill(self.pid, number)

    def command(self) -> str:
        return _read(self.pid, "cmdline").replace(b"\0", b" ").decode(errors="replace").strip()


def _read(pid: int, name: str) -> bytes:
    try:
        with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:  # noqa: PTH123 (a hot path)
            return file.read()
    except OSError:
        return b""


def stat_fields(pid: int) -> list[bytes]:
    """Returns the fields of /proc/PID/stat from the state on, or none once the
    process has exited.
    """
    fields = _read(pid, "stat").rpartition(b")")[2].split()
    is_gone = not fields or (fields[0] in b"ZX" and fields[17] == b"1")  # or threads outlive it
    return [] if is_gone else fields


def variable_of(pid: int, name: str) -> str | None:
    _, found, rest = (b"\0" + _read(pid, "environ")).partition(f"\0{name}=".encode())
    return rest.partition(b"\0")[0].decode(errors="replace") if found else None


def family(roots: Iterable[ProcessId], tag: str | None = None) -> set[ProcessId]:
    """Returns these processes, whatever carries the tag, and all their descendants."""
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


@cache
def _boot_id() -> str:
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return ""
