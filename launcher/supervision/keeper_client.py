"""Hands queued runs to a keeper, and starts one if none is there.

Their secrets go through a socket that has no file, and that serves only its own user.
"""

import hashlib
import json
import os
import secrets
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from ...triage.core.errors import UserError
from ..host.machine import host_folder
from ..host.process_ids import ProcessId
from .processes import KEEPER_MODULE, own_process_env
from .stored_launch import QueuedLaunch

_ATTEMPTS = 5
_PAUSE_SECONDS = 0.1
_BACKLOG = 1024


def hand_to_keeper(launches: Mapping[str, QueuedLaunch]) -> None:
    """Returns once a keeper has these runs on record. They are given by id, in their order."""
    runs = {
        run_id: {"spec": vars(launch.spec), "shell": dict(launch.shell)}
        for run_id, launch in launches.items()
    }
    message = json.dumps({"sender": asdict(ProcessId.own()), "runs": runs}).encode()
    shell = next(iter(launches.values())).shell
    address, why = _address(shell), ""
    for _ in range(_ATTEMPTS):
        try:
            with _connect(address, shell) as connection:
                connection.sendall(message)
                connection.shutdown(socket.SHUT_WR)
                if (answer := connection.makefile().read()) == "kept":
                    return
                why = answer or "It gave no answer."
        except PermissionError:
            address += secrets.token_hex(4)  # another user has taken the name
        except OSError as error:  # it may have been killed, or just have run out of work
            why = f"{error.strerror}."
        time.sleep(_PAUSE_SECONDS)
    raise UserError(f"The queue's keeper did not take the run. {why}")


def is_own_user(connection: socket.socket) -> bool:
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    _pid, user, _group = struct.unpack("3I", credentials)
    return user == os.geteuid()


def _connect(address: str, shell: Mapping[str, str]) -> socket.socket:
    """Whoever binds the address starts the keeper. The others wait in its backlog meanwhile."""
    with socket.socket(socket.AF_UNIX) as listener, socket.socket(socket.AF_UNIX) as connection:
        is_first = False
        with suppress(OSError):
            listener.bind(address)
            listener.listen(_BACKLOG)
            is_first = True
        connection.connect(address)
        if not is_own_user(connection):
            raise PermissionError(address)
        if is_first:
            _start_keeper(listener, shell)
        return connection.dup()


def _start_keeper(listener: socket.socket, shell: Mapping[str, str]) -> None:
    host_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    with (host_folder() / "keeper.log").open("ab") as complaints:
        subprocess.run(
            [sys.executable, "-m", KEEPER_MODULE, str(host_folder())],
            stdin=listener.fileno(),
            stdout=complaints,
            stderr=complaints,
            cwd="/",
            env=own_process_env(shell),
            start_new_session=True,
            check=False,
        )


def _address(shell: Mapping[str, str]) -> str:
    """Launchers share a keeper only if they agree in all that its runs would inherit from it."""
    status = Path("/proc/self/status").read_text().splitlines()
    inherited = (
        host_folder(),
        sys.executable,
        Path(__file__).stat().st_mtime_ns,  # an upgrade starts a keeper of its own
        shell.get("LD_LIBRARY_PATH"),  # which leads to the GPU driver
        os.nice(0),
        [row for row in status if row.startswith(("Umask", "Uid", "Gid", "Groups", "Cpus_"))],
        [Path("/proc/self", name).read_text() for name in ("cgroup", "limits")],
        [Path("/proc/self/ns", name).readlink() for name in ("mnt", "pid")],
    )
    return f"\0trainmedic-{hashlib.sha256(repr(inherited).encode()).hexdigest()[:32]}"
