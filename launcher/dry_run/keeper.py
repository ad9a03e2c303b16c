"""Owns a dry run's processes and its scratch folder, and ends both once its input closes.

It is a process of its own, so that nothing is left even if the window is killed. Its argument is
the scratch folder. A line on its input gives the command, and it answers with the exit status.
"""

import ctypes
import json
import os
import select
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

from ..host.process_ids import ProcessId, family
from .landlock import confine

LOG = "output.log"

_SET_CHILD_SUBREAPER = 36
_POLL_SECONDS = 0.05
_MOST_ROUNDS = 100


def keep(scratch: Path) -> None:
    # Orphans become our children, so that a daemon that the program starts is found too.
    ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        if line := sys.stdin.readline():
            _run(scratch, **json.loads(line))
    finally:
        _end_descendants()
        shutil.rmtree(scratch, ignore_errors=True)


def _run(scratch: Path, command: list[str], folder: str, env: dict[str, str]) -> None:
    with (scratch / LOG).open("ab") as log:
        program = subprocess.Popen(
            command,
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            preexec_fn=partial(confine, str(scratch)),
        )
    while not select.select([sys.stdin], [], [], _POLL_SECONDS)[0]:
        if program.poll() is not None:
            os.write(1, b"%d\n" % program.returncode)
            sys.stdin.read()  # the app still reads the scratch folder
            return


def _end_descendants() -> None:
    own = ProcessId.own()
    for _ in range(_MOST_ROUNDS):
        if not (others := family([own]) - {own}):
            return
        for process in others:
            process.send(signal.SIGKILL)
        with suppress(ChildProcessError):
            os.wait()


if __name__ == "__main__":
    with suppress(BrokenPipeError, KeyboardInterrupt):
        keep(Path(sys.argv[1]))
