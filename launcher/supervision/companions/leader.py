"""Starts the companions and then the trainer, and ends with the trainer's exit status.

This process takes the trainer's place under the supervisor, after the set-up snippet. So the
companions are watched and ended even while the run has no supervisor.
"""

import json
import os
import resource
import signal
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

from ....triage.core.errors import UserError
from ...backends.companion_launch import COMPANIONS_VARIABLE
from ...host.environment import free_port
from ...runs.companion_states import CompanionState, Phase, companion_log, save_companion_states
from ...runs.state import LOG_FILE, STOP_FILE
from ...settings import Settings, from_record
from ...settings.companion import Companion
from ...settings.companion_references import with_filled_ports
from ..spawn import CANNOT_EXECUTE
from .children import COMPANION_TAG, Children
from .environment import environment_for
from .log_notes import note
from .readiness import Readiness

_READINESS_POLL_SECONDS = 0.2
_IDLE_SECONDS = 3600  # a child's end or a signal wakes it sooner
# When one side fails, the other gets this long to end by itself and to log why.
_GRACE_SECONDS = 2.0
_FAILED = 1


@dataclass
class _Member:
    companion: Companion
    state: CompanionState
    pid: int | None = None  # while it runs


class Leader:
    def __init__(self, folder: Path, settings: Settings) -> None:
        self._folder, self._settings, self._children = folder, settings, Children()
        self._members = [
            _Member(item, CompanionState(item.name, item.is_optional))
            for item in settings.companions
        ]
        self._trainer: int | None = None
        self._signal: int | None = None  # that asked the run to stop
        self._culprit: _Member | None = None  # the first companion that failed, and is needed

    def lead(self) -> int:
        """Returns the run's exit code, or minus the number of the signal that ended it."""
        for member in self._members:
            self._bring_up(member)
            if self._culprit or self._signal:
                self._end(has_failed=not self._signal)
                return -self._signal if self._signal else _FAILED
        note("Starting the trainer.")
        settings, log = self._settings, self._folder / LOG_FILE
        self._trainer = self._children.start(settings.command, settings.env, settings.folder, log)
        while self._exit_code() is None and not self._culprit:
            self._look(_IDLE_SECONDS)
        if self._exit_code() != 0 and not self._signal:
            deadline = time.monotonic() + _GRACE_SECONDS
            while self._is_one_side_left() and (left := deadline - time.monotonic()) > 0:
                self._look(left)
        exit_code = self._exit_code()
        self._end(has_failed=exit_code is None)
        return _FAILED if exit_code is None else exit_code

    def _exit_code(self) -> int | None:
        return self._children.exit_codes[self._trainer] if self._trainer else None

    def _is_one_side_left(self) -> bool:
        if self._culprit:
            return self._exit_code() is None
        return any(member.pid and not member.companion.is_optional for member in self._members)

    def _bring_up(self, member: _Member) -> None:
        companion, log = member.companion, companion_log(self._folder, member.companion.name)
        readiness = Readiness(companion.ready, log)
        member.state = replace(member.state, port=readiness.port)
        if readiness.is_over_network and readiness.is_passed():  # the trainer would use a stranger
            self._fail(member, "taken", "was not started, since another server answers for it")
            return
        self._start(member, log)
        if not member.pid:
            return
        deadline = time.monotonic() + companion.ready_seconds
        while not readiness.is_passed():
            self._look(_READINESS_POLL_SECONDS)
            if not member.pid or self._culprit or self._signal:
                return
            if time.monotonic() > deadline:
                member.state = replace(member.state, last_answer=readiness.last_answer)
                self._fail(member, "timed-out", "was not ready in time")
                return
        self._enter(member, "ready", was_ready=True)
        self._look(0)

    def _start(self, member: _Member, log: Path) -> None:
        companion = member.companion
        note(f"Starting the companion {companion.name}, which writes to {log}.")
        try:
            env = {**environment_for(companion, self._settings), COMPANION_TAG: companion.name}
        except UserError as error:  # its interpreter has gone since the launch
            log.write_text(f"trainmedic: {error}\n")
            member.state = replace(member.state, exit_code=CANNOT_EXECUTE)
            self._fail(member, "died", "could not start")
            return
        folder = str(Path(self._settings.folder, companion.folder or ""))
        log.touch(mode=0o600)
        member.pid = self._children.start(companion.command, env, folder, log)
        self._enter(member, "starting")

    def _look(self, seconds: float) -> None:
        if number := self._children.wait(seconds):
            self._signal = self._signal or number
            if self._trainer and self._exit_code() is None:
                with suppress(ProcessLookupError):
                    os.killpg(self._trainer, number)
        if self._signal or self._exit_code() == 0 or (self._folder / STOP_FILE).exists():
            return  # a companion that ends now has not failed
        for member in self._members:
            if member.pid and (exit_code := self._children.exit_codes[member.pid]) is not None:
                is_last = self._exit_code() is not None
                member.state = replace(
                    member.state, exit_code=exit_code, outlived_the_trainer=is_last
                )
                self._fail(member, "died", "has died")

    def _fail(self, member: _Member, phase: Phase, what: str) -> None:
        name = member.companion.name
        self._enter(member, phase, log_bytes=self._log_bytes(member))
        note(f"The companion {name} {what}.")
        if not member.companion.is_optional:
            self._culprit = self._culprit or member
        if member.pid:  # its workers may still hold a GPU
            self._children.end_companions([name], [member.pid])
            member.pid = None

    def _end(self, *, has_failed: bool) -> None:
        running = [member for member in self._members if member.pid]
        for member in running:
            self._enter(member, "ended", log_bytes=self._log_bytes(member))
        if has_failed and self._culprit:
            self._culprit.state = replace(self._culprit.state, ended_the_run=True)
            self._save()
            note(f"Ending the run, which needs {self._culprit.companion.name}.")
            self._children.end_all()
        else:
            names = [member.companion.name for member in self._members]
            self._children.end_companions(names, [member.pid for member in running if member.pid])

    def _log_bytes(self, member: _Member) -> int | None:
        with suppress(OSError):
            return companion_log(self._folder, member.companion.name).stat().st_size
        return None

    def _enter(self, member: _Member, phase: Phase, **facts: Any) -> None:
        member.state = replace(member.state, phase=phase, time=time.time(), **facts)
        self._save()

    def _save(self) -> None:
        save_companion_states(self._folder, (member.state for member in self._members))


def _exit_as(exit_code: int) -> NoReturn:
    if exit_code < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # the trainer's is the core that counts
        with suppress(OSError):  # SIGKILL has no handler
            signal.signal(-exit_code, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {-exit_code})
        os.kill(os.getpid(), -exit_code)
    sys.exit(exit_code)


def main() -> None:
    folder, *command = sys.argv[1:]
    described = from_record(json.loads(os.environ.pop(COMPANIONS_VARIABLE)))
    settings = replace(
        described, command=tuple(command), folder=str(Path.cwd()), env={**os.environ}
    )
    _exit_as(Leader(Path(folder), with_filled_ports(settings, lambda _: free_port())).lead())


if __name__ == "__main__":
    main()
