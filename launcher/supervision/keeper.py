"""Holds queued runs until their turn, and then gives each its supervisor.

It is one small detached process for any number of runs. The first queued run starts it, and it
exits with the last. Several keepers, and the first release's waiting supervisors, can share a
queue, since each asks for its own runs' turn under the one lock.
"""

import json
import os
import select
import signal
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from ...triage.core.errors import UserError
from ..host.app_log import logged
from ..host.gpus import snapshot
from ..host.process_ids import ProcessId
from ..host.storage import PARALLEL_WRITES
from ..runs.record import Run
from ..runs.state import STOP_FILE
from ..runs.store import RunStore
from . import queue
from .attendance import gpu_holders
from .grants import Waiting, next_turn
from .keeper_client import is_own_user
from .start_supervisor import run_supervisor
from .stop import end_unstarted

_TICK_SECONDS = 0.5
_LOOK_SECONDS = 3  # between looks at the GPUs, while nothing else changes
_MESSAGE_SECONDS = 30
# After that long its install is taken to be gone for good, and it leaves its runs to another.
_LONGEST_REINSTALL_SECONDS = 1800


@dataclass
class _Kept:
    run: Run
    spec: dict[str, Any]  # passed on as it came
    shell: dict[str, str]


def _save_state(run: Run) -> None:
    run.state.save(run.folder)


class Keeper:
    def __init__(self, listener: socket.socket) -> None:
        self._listener, self._own, self._store = listener, ProcessId.own(), RunStore()
        self._kept: dict[str, _Kept] = {}
        self._holders: list[Run] = []
        self._seen: object = None
        self._looked = 0.0
        self._failing_since: float | None = None

    def serve(self) -> None:
        while True:
            seconds = _TICK_SECONDS if self._kept else 0
            is_called, _, _ = select.select([self._listener], [], [], seconds)
            if is_called:
                with logged("take queued runs", OSError, ValueError):
                    self._answer()
            elif not self._kept or self._has_given_up():
                return
            with logged("look at the queue", OSError, UserError, ImportError):
                self._look_if_due()

    def _has_given_up(self) -> bool:
        since = self._failing_since
        return since is not None and time.monotonic() - since > _LONGEST_REINSTALL_SECONDS

    def _answer(self) -> None:
        with self._listener.accept()[0] as connection:
            if not is_own_user(connection):
                return
            connection.settimeout(_MESSAGE_SECONDS)
            message = json.load(connection.makefile("rb"))
            try:
                self._take(message["runs"], ProcessId(**message["sender"]))
            except (OSError, UserError) as error:
                connection.sendall(str(error).encode(errors="replace"))
            else:
                connection.sendall(b"kept")

    def _take(self, given: dict[str, Any], sender: ProcessId) -> None:
        """Takes those of the runs that nobody else has taken, started or stopped meanwhile."""
        with queue.editing() as waiting:
            taken: list[Run] = []
            for run_id, launch in given.items():
                with suppress(UserError):  # it was deleted
                    run = Run.load(self._store.folder / run_id)
                    former = run.state.supervisor
                    if run.status == "queued" and (former == sender or not former.is_alive()):
                        run = replace(
                            run, state=replace(run.state, supervisor=self._own, gpus=None)
                        )
                        self._kept[run_id] = _Kept(run, launch["spec"], launch["shell"])
                        queue.enter(waiting, run, self._own)
                        taken.append(run)
            with ThreadPoolExecutor(PARALLEL_WRITES) as pool:
                list(pool.map(_save_state, taken))

    def _look_if_due(self) -> None:
        """Looks at once after a change that is cheap to notice, and else only now and then."""
        seen = (
            self._store.changed(),
            queue.changed(),
            [run.state.supervisor.is_alive() for run in self._holders],
        )
        has_changed = seen != self._seen and self._failing_since is None
        if has_changed or time.monotonic() - self._looked > _LOOK_SECONDS:
            self._seen, self._looked = seen, time.monotonic()
            self._kept = {key: kept for key, kept in self._kept.items() if kept.run.folder.exists()}
            if self._kept and (kept := self._claim()):
                self._start(kept)

    def _claim(self) -> _Kept | None:
        """Returns the run whose turn it is, with its GPUs on record."""
        found = snapshot()
        with queue.editing() as waiting:
            self._tidy(waiting)
            self._holders = gpu_holders(self._kept)
            runs = {
                key: Waiting(kept.run, kept.spec["expects_gpus"])
                for key, kept in self._kept.items()
            }
            if not (turn := next_turn(waiting, runs, self._holders, found)):
                return None
            if not self._is_own(turn.run):
                del self._kept[turn.run.id]
                return None
            replace(turn.run.state, gpus=turn.gpus).save(turn.run.folder)
            return self._kept[turn.run.id]

    def _tidy(self, waiting: queue.Queue) -> None:
        """Drops the runs that were stopped, and makes the queue list exactly the others."""
        for run in [kept.run for kept in self._kept.values()]:
            if os.path.exists(f"{run.folder}/{STOP_FILE}"):  # noqa: PTH110 (a hot path)
                if self._is_own(run):
                    end_unstarted(run)
                del self._kept[run.id]
        live = set(self._store.marked_live())
        waiting.entries = [
            item
            for item in waiting.entries
            if item.run in self._kept or (item.supervisor != self._own and item.run in live)
        ]
        listed = {item.run for item in waiting.entries}
        for key, kept in self._kept.items():
            if key not in listed:
                queue.enter(waiting, kept.run, self._own)

    def _is_own(self, run: Run) -> bool:
        with suppress(UserError):
            state = Run.load(run.folder).state
            return state.supervisor == self._own and not state.ending
        return False

    def _start(self, kept: _Kept) -> None:
        """Keeps the run if no supervisor takes it, as while Trainmedic is being reinstalled."""
        complaint = run_supervisor(kept.run.folder, kept.spec, kept.shell)
        with queue.editing() as waiting:
            if not self._is_own(kept.run):
                del self._kept[kept.run.id]
                self._failing_since = None
                return
            self._failing_since = self._failing_since or time.monotonic()
            kept.run.state.save(kept.run.folder)
            reason = f"Its supervisor did not start, and is tried again: {complaint}"
            queue.enter(waiting, kept.run, self._own).reason = reason


def main() -> None:
    if os.fork():  # so that it is not a child of the window, which would have to reap it
        return
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGHUP, signal.SIGTERM, signal.SIGINT})
    with socket.socket(fileno=sys.stdin.fileno()) as listener:
        Keeper(listener).serve()


if __name__ == "__main__":
    main()
