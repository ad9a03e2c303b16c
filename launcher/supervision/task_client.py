"""Lets the supervisor start a task without loading any of its code."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ..host.preferences import preferences_or_defaults
from ..runs.state import SUPERVISOR_LOG
from .processes import TASK_MODULE

REFUSED = 3  # a task's exit status where the checks stop a queued run

_NEARLY_FULL_BYTES = 1 << 16


def start_task(
    task: str, folder: Path, secrets: Mapping[str, str] | None = None
) -> "subprocess.Popen[bytes]":
    command = [sys.executable, "-m", TASK_MODULE, task, str(folder)]
    with (folder / SUPERVISOR_LOG).open("ab") as complaints:
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=complaints,
            stderr=complaints,
            cwd="/",
            start_new_session=True,
        )
    assert process.stdin
    with suppress(BrokenPipeError), process.stdin:
        process.stdin.write(json.dumps(secrets or {}).encode())
    return process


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
