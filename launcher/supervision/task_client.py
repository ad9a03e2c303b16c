"""Lets the supervisor start a task without loading any of its code."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ..host.app_log import logged
from ..host.preferences import preferences_or_defaults
from ..runs.state import SUPERVISOR_LOG
from .processes import TASK_MODULE, own_process_env

REFUSED = 3  # a task's exit status where the checks stop a queued run

_NEARLY_FULL_BYTES = 1 << 16
_INSTALLED = (Path(sys.executable), Path(__file__).parents[1] / "actions" / "tasks.py")
_REINSTALL_SECONDS = 600


def run_task(
    task: str,
    folder: Path,
    secrets: Mapping[str, str] | None = None,
    shell: Mapping[str, str] = os.environ,
) -> int | None:
    """Returns a task's exit status. While Trainmedic is being reinstalled, it waits for that."""
    deadline = time.monotonic() + _REINSTALL_SECONDS
    while not all(path.exists() for path in _INSTALLED) and time.monotonic() < deadline:
        time.sleep(1)
    process = start_task(task, folder, secrets, shell)
    return process.wait() if process else None


def start_task(
    task: str,
    folder: Path,
    secrets: Mapping[str, str] | None = None,
    shell: Mapping[str, str] = os.environ,
) -> "subprocess.Popen[bytes] | None":
    """Returns none if it could not be started, which must not end the caller."""
    with logged(f"start the task {task} of {folder.name}", OSError):
        with (folder / SUPERVISOR_LOG).open("ab") as complaints:
            process = subprocess.Popen(
                [sys.executable, "-m", TASK_MODULE, task, str(folder)],
                stdin=subprocess.PIPE,
                stdout=complaints,
                stderr=complaints,
                cwd="/",
                env=own_process_env(shell),
                start_new_session=True,
            )
        assert process.stdin
        with suppress(BrokenPipeError), process.stdin:
            process.stdin.write(json.dumps(secrets or {}).encode())
        return process
    return None


def desktop_notifier() -> str | None:
    has_desktop = any(
        map(os.environ.get, ("DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "WAYLAND_DISPLAY"))
    )
    is_wanted = has_desktop and preferences_or_defaults().desktop_notifications
    return (shutil.which("notify-send") or shutil.which("gdbus")) if is_wanted else None


def is_notified() -> bool:
    return bool(preferences_or_defaults().notify_command or desktop_notifier())


def is_disk_full(folder: Path) -> bool:
    with suppress(OSError):
        return shutil.disk_usage(folder).free < _NEARLY_FULL_BYTES
    return False
