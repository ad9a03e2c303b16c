"""What the supervisor needs in order to call on the helper, without loading any of it."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ..preferences import preferences_or_defaults
from .state import SUPERVISOR_LOG

REFUSED = 3  # the helper's exit status where the checks stop a queued run

_NEARLY_FULL_BYTES = 1 << 16


def start_helper(
    task: str, folder: Path, secrets: Mapping[str, str] | None = None
) -> "subprocess.Popen[bytes]":
    command = [sys.executable, "-m", f"{__package__}.helper", task, str(folder)]
    with (folder / SUPERVISOR_LOG).open("ab") as complaints:
        helper = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=complaints,
            stderr=complaints,
            cwd="/",
            start_new_session=True,
        )
    assert helper.stdin
    with suppress(BrokenPipeError), helper.stdin:
        helper.stdin.write(json.dumps(secrets or {}).encode())
    return helper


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
