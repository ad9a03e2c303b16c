"""Finds a run's processes, and ends them."""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..host.process_ids import ProcessId, family, stat_fields
from ..runs.members import recorded_members

# Later releases must go on recognising these names.
SUPERVISOR_MODULE = "trainmedic.launcher.supervision.supervisor"
TASK_MODULE = "trainmedic.launcher.actions.tasks"

_ESCALATION = ((signal.SIGINT, 10.0), (signal.SIGTERM, 5.0), (getattr(signal, "SIGKILL", 9), 4.0))
_AFTER_THE_TRAINER_SECONDS = 2.0
_POLL_SECONDS = 0.1
_IDLE_SECONDS = 3
_LONGEST_WINDING_DOWN_SECONDS = 30


def is_supervisor(process: ProcessId) -> bool:
    return _runs_module(process, SUPERVISOR_MODULE, "trainmedic.launcher.runs.supervisor")


def _is_task(process: ProcessId) -> bool:
    return _runs_module(process, TASK_MODULE, "trainmedic.launcher.runs.helper")


def _runs_module(process: ProcessId, module: str, first_name: str) -> bool:
    """Takes the module's name in the first release too, whose processes may still be running."""
    command = process.command()
    return f" -m {module} " in command or f" -m {first_name} " in command


def members(
    folder: Path, supervisor: ProcessId, known: Iterable[ProcessId | None] = ()
) -> set[ProcessId]:
    """Returns a run's processes. Without its supervisor, the last list and the tag find them."""
    roots = {*filter(None, known), *recorded_members(folder)}
    if is_supervisor(supervisor):  # at first, the launching process stands in
        roots.add(supervisor)
    found = family(roots, folder.name) - {supervisor}
    tasks = {item for item in found if item.pid == os.getpid() or _is_task(item)}
    # A task may have launched a retry, which is a run of its own.
    retries = [item for item in found if is_supervisor(item) and str(folder) not in item.command()]
    return found - family(retries) - tasks if retries else found - tasks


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


def wait_for_winding_down(folder: Path, supervisor: ProcessId) -> set[ProcessId]:
    """Returns the processes that stay after the trainer has ended.

    Ray's workers outlast their driver while they unload torch, which is slow on a busy machine.
    So the wait goes on for as long as one of them is at work, up to a limit.
    """
    started = last_busy = time.monotonic()
    while left := members(folder, supervisor):
        now = time.monotonic()
        if any(map(_is_busy, left)):
            last_busy = now
        if now - last_busy > _IDLE_SECONDS or now - started > _LONGEST_WINDING_DOWN_SECONDS:
            break
        time.sleep(_POLL_SECONDS)
    return left


def _is_busy(process: ProcessId) -> bool:
    """Returns whether it runs, or waits for a CPU or a disk."""
    return stat_fields(process.pid)[:1] in ([b"R"], [b"D"])


def _group(process: ProcessId) -> int | None:
    with suppress(ProcessLookupError):
        return os.getpgid(process.pid)
    return None
