"""Finds a run's processes, and ends them."""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from ..host.process_ids import RUN_TAG, ProcessId, family, stat_fields
from ..host.storage import home_path
from ..runs.members import recorded_members

# Later releases must go on recognising these names.
SUPERVISOR_MODULE = "trainmedic.launcher.supervision.supervisor"
KEEPER_MODULE = "trainmedic.launcher.supervision.keeper"
TASK_MODULE = "trainmedic.launcher.actions.tasks"

_ESCALATION = ((signal.SIGINT, 10.0), (signal.SIGTERM, 5.0), (getattr(signal, "SIGKILL", 9), 4.0))
_AFTER_THE_TRAINER_SECONDS = 2.0
_POLL_SECONDS = 0.1
_IDLE_SECONDS = 3
_LONGEST_WINDING_DOWN_SECONDS = 30


def own_process_env(shell: Mapping[str, str]) -> dict[str, str]:
    """Returns the environment for a supervisor, a keeper or a task, which no run may count in."""
    env = {name: value for name, value in shell.items() if name != RUN_TAG}
    return env | {"TRAINMEDIC_HOME": str(home_path())}


def is_supervisor(process: ProcessId) -> bool:
    return _runs_module(process, SUPERVISOR_MODULE, "trainmedic.launcher.runs.supervisor")


def _is_task(process: ProcessId) -> bool:
    return _runs_module(process, TASK_MODULE, "trainmedic.launcher.runs.helper")


def _runs_module(process: ProcessId, *modules: str) -> bool:
    """Takes the module's name in the first release too, whose processes may still be running."""
    command = process.command()
    return any(f" -m {module} " in command for module in modules)


def _serves_other_runs(process: ProcessId, folder: Path) -> bool:
    is_another_supervisor = is_supervisor(process) and str(folder) not in process.command()
    return is_another_supervisor or _runs_module(process, KEEPER_MODULE)


def members(
    folder: Path, supervisor: ProcessId, known: Iterable[ProcessId | None] = ()
) -> set[ProcessId]:
    """Returns a run's processes. Without its supervisor, the last list and the tag find them."""
    roots = {*filter(None, known), *recorded_members(folder)}
    if is_supervisor(supervisor):  # at first, the launching process stands in
        roots.add(supervisor)
    found = family(roots, folder.name) - {supervisor}
    tasks = {item for item in found if item.pid == os.getpid() or _is_task(item)}
    # A task may have launched a retry, and a trainer may have queued runs of their own.
    others = [item for item in found if _serves_other_runs(item, folder)]
    return found - family(others) - tasks if others else found - tasks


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
                if not signalled:
                    signalled = _interrupt_group(trainer.pid, targets)
            if number == signal.SIGINT and trainer not in known:
                deadline = min(deadline, time.monotonic() + _AFTER_THE_TRAINER_SECONDS)
            for member in targets - signalled:
                member.send(number)
            signalled |= targets
            time.sleep(_POLL_SECONDS)
    return sorted(member.pid for member in members(folder, supervisor, known))


def _interrupt_group(group: int, listed: set[ProcessId]) -> set[ProcessId]:
    """Interrupts the whole group at once, and returns the listed members that this reached.

    A shell goes on with its script if its child misses the interrupt, as one does that is newer
    than the list.
    """
    if group == os.getpgrp():  # the stop came from inside the run, and must get to its end
        return set()
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGINT)
    return listed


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
