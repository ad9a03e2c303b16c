"""Starts, reaps and ends the children of the group leader."""

import ctypes
import os
import shutil
import signal
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ...backends.base import LaunchSpec
from ...host.process_ids import ProcessId, family, stat_fields, variable_of
from ..spawn import spawn

COMPANION_TAG = "TRAINMEDIC_COMPANION"  # holds its name, in each of its processes

_PR_SET_CHILD_SUBREAPER = 36
_STOPPERS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
_ESCALATION = ((signal.SIGTERM, 5.0), (signal.SIGKILL, 4.0))
_POLL_SECONDS = 0.05
_SESSION_FIELD = 3


class Children:
    """Adopts orphans too, so that every process that it may end is a descendant of this one."""

    def __init__(self) -> None:
        self.exit_codes: dict[int, int | None] = {}  # by the PID of each that was started
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGCHLD, *_STOPPERS})

    def start(self, command: Sequence[str], env: Mapping[str, str], folder: str, log: Path) -> int:
        program = command[0]
        if os.sep not in program:
            program = shutil.which(program, path=env.get("PATH")) or program
        spec = LaunchSpec({**env, "PWD": folder}, program, command, folder)
        return spawn(log, spec, lambda pid: self.exit_codes.update({pid: None}), is_tied=True)

    def wait(self, seconds: float) -> int | None:
        """Returns early once a child has ended, or with the number of a signal to stop."""
        received = signal.sigtimedwait({signal.SIGCHLD, *_STOPPERS}, seconds)
        self._reap()
        return received.si_signo if received and received.si_signo in _STOPPERS else None

    def end_all(self) -> None:
        self._end(_descendants)

    def end_companions(self, names: Collection[str], leaders: Collection[int]) -> None:
        """Finds them by tag and by session, since a process can lose either one."""

        def is_theirs(process: ProcessId) -> bool:
            fields = stat_fields(process.pid)
            is_in_session = bool(fields) and int(fields[_SESSION_FIELD]) in leaders
            return is_in_session or variable_of(process.pid, COMPANION_TAG) in names

        self._end(lambda: family(filter(is_theirs, _descendants())))

    def _end(self, find: Callable[[], set[ProcessId]]) -> None:
        known = set[ProcessId]()
        for number, patience in _ESCALATION:
            signalled, deadline = set[ProcessId](), time.monotonic() + patience
            while (known := find() | family(known)) and time.monotonic() < deadline:
                for process in known - signalled:
                    process.send(number)
                signalled |= known
                time.sleep(_POLL_SECONDS)
            if not known:
                break
        self._reap()

    def _reap(self) -> None:
        with suppress(ChildProcessError):
            while (found := os.waitpid(-1, os.WNOHANG))[0]:
                if self.exit_codes.get(found[0], 0) is None:
                    self.exit_codes[found[0]] = os.waitstatus_to_exitcode(found[1])


def _descendants() -> set[ProcessId]:
    own = ProcessId.own()
    return family([own]) - {own}
