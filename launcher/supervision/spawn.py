"""Starts the trainer or a companion, but only once its process is on record."""

import ctypes
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from ..backends.base import LaunchSpec

CANNOT_EXECUTE = 126

_PR_SET_PDEATHSIG = 1


def spawn(
    log: Path,
    spec: LaunchSpec,
    record: Callable[[int], None],
    *,
    is_on_record: Callable[[], bool] = lambda: False,
    is_tied: bool = False,
) -> int:
    """If this process dies before `record` is done, the child exits: no trainer runs unknown.

    It may also die just after, so a child that gets no word asks `is_on_record` about itself.
    A tied child gets SIGTERM if this process dies later.
    """
    gate, opener = os.pipe()
    done, until_exec = os.pipe()
    if (pid := os.fork()) == 0:
        os.close(opener)
        if is_tied:
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM, 0, 0, 0)
        _become_the_program(log, spec, gate, is_on_record)
    for descriptor in (gate, until_exec):
        os.close(descriptor)
    with suppress(OSError):  # on a full disk the child gives up, and says so by its exit status
        record(pid)
        os.write(opener, b"go")
    os.close(opener)
    os.read(done, 1)
    os.close(done)
    return pid


def _become_the_program(
    log: Path, spec: LaunchSpec, gate: int, is_on_record: Callable[[], bool]
) -> NoReturn:
    try:
        os.setsid()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), 1)
        os.dup2(1, 2)
        if os.read(gate, 2) or is_on_record():
            for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
                with suppress(OSError):
                    signal.signal(number, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_SETMASK, ())
            os.chdir(spec.folder)
            os.execve(spec.program, list(spec.command), spec.env)
    except OSError as error:
        os.write(2, f"trainmedic: cannot start {spec.program}: {error.strerror}\n".encode())
    finally:
        os._exit(CANNOT_EXECUTE)
