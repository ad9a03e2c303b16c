"""A small detached process that starts one run, samples it and records how it ended.

The trainer writes straight to its log file, so nothing is lost if this process dies.
"""

import ctypes
import json
import os
import shutil
import signal
import sys
import threading
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from .processes import ProcessId, end_processes
from .sampler import record_samples
from .state import LOG_FILE, STOP_FILE, Ending, State

_PR_SET_CHILD_SUBREAPER = 36
_CANNOT_EXECUTE = 126
_RETRY_SECONDS = 5
_STOP_POLL_SECONDS = 0.2
_LAST_SAMPLE_SECONDS = 0.5


def supervise(folder: Path, orders: dict[str, Any]) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    me = ProcessId.of(os.getpid())
    assert me
    state = State(me)
    state.save(folder)
    pid = _spawn(folder / LOG_FILE, orders)
    state = replace(state, trainer=ProcessId.of(pid) if pid else None)
    with suppress(OSError):  # the trainer is running, and must be looked after regardless
        state.save(folder)
    _release_launcher()
    exit_code = _look_after(folder, state, pid, orders["env"]) if pid else _CANNOT_EXECUTE
    ending = Ending(time.time(), exit_code, stopped=(folder / STOP_FILE).exists())
    if orders["ray_folder"] and not me.descendants():
        _tidy(Path(orders["ray_folder"]), keep_logs=exit_code != 0 and not ending.stopped)
    while folder.exists():
        with suppress(OSError):  # a full disk may get room again
            return replace(state, ending=ending).save(folder)
        time.sleep(_RETRY_SECONDS)
    return None


def _spawn(log: Path, orders: dict[str, Any]) -> int | None:
    try:
        os.chdir(orders["folder"])
        return os.posix_spawn(
            orders["program"],
            orders["command"],
            orders["env"],
            file_actions=[
                (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
                (os.POSIX_SPAWN_OPEN, 1, str(log), os.O_WRONLY | os.O_APPEND, 0),
                (os.POSIX_SPAWN_DUP2, 1, 2),
            ],
            setsid=True,
            setsigmask=(),
            setsigdef=signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP},
        )
    except OSError as error:
        log.write_text(f"trainmedic: cannot start {orders['program']}: {error.strerror}\n")
        return None
    finally:
        os.chdir("/")


def _release_launcher() -> None:
    with suppress(BrokenPipeError):
        os.write(1, b"started\n")
    os.dup2(2, 1)


def _look_after(folder: Path, state: State, pid: int, env: dict[str, str]) -> int:
    exited = threading.Event()

    def stop_on_request() -> None:
        while not (folder / STOP_FILE).exists():
            if exited.wait(_STOP_POLL_SECONDS):
                return
        end_processes(folder.name, state.supervisor, state.trainer)

    stopper = threading.Thread(target=stop_on_request)
    stopper.start()
    # A daemon, so that a driver that hangs cannot hold up the ending.
    arguments = (folder, state.supervisor, env.get("CUDA_VISIBLE_DEVICES"), exited)
    sampler = threading.Thread(target=record_samples, args=arguments, daemon=True)
    sampler.start()
    while True:
        reaped, status = os.wait()
        if reaped == pid:
            exited.set()
            stopper.join()
            sampler.join(_LAST_SAMPLE_SECONDS)
            return os.waitstatus_to_exitcode(status)


def _tidy(ray_folder: Path, *, keep_logs: bool) -> None:
    if keep_logs:
        with suppress(OSError):
            ray_folder.rmdir()
    else:
        shutil.rmtree(ray_folder, ignore_errors=True)


if __name__ == "__main__":
    received = json.load(sys.stdin)
    if os.fork() == 0:  # so that it is no child of the window, which would have to reap it
        supervise(Path(sys.argv[1]), received)
