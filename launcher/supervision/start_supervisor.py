"""Starts a run's supervisor."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...triage.core.errors import UserError
from ..backends import backend_of
from ..backends.base import LaunchSpec
from ..runs.record import Run
from ..runs.state import SUPERVISOR_LOG
from ..settings import Settings
from ..settings.secret_placeholders import secrets_of
from .processes import SUPERVISOR_MODULE, own_process_env


def launch_spec(run: Run, settings: Settings) -> LaunchSpec:
    """Returns what the supervisor needs. `settings` are the run's, with their secrets."""
    return replace(backend_of(settings).launch_spec(run, settings), secrets=secrets_of(settings))


def start_supervisor(folder: Path, spec: LaunchSpec, shell: Mapping[str, str] = os.environ) -> None:
    """Returns once the supervisor has the run on record."""
    complaint = run_supervisor(folder, vars(spec), shell)
    # One that was killed just after it took the run over gives no answer either.
    if complaint and Run.load(folder).state.supervisor.pid == os.getpid():
        raise UserError(f"The run's supervisor did not start: {complaint}")


def run_supervisor(folder: Path, spec: Mapping[str, Any], shell: Mapping[str, str]) -> str:
    """Waits for a new supervisor's answer, and returns what went wrong if it gives none."""
    try:
        with (folder / SUPERVISOR_LOG).open("a+b") as complaints:
            answer = subprocess.run(
                [sys.executable, "-m", SUPERVISOR_MODULE, str(folder)],
                input=json.dumps(spec).encode(),
                stdout=subprocess.PIPE,
                stderr=complaints,
                cwd="/",
                env=own_process_env(shell),
                start_new_session=True,
                check=False,
            )
            complaints.seek(0)
            reason = complaints.read().decode(errors="replace").strip().rpartition("\n")[2]
    except OSError as error:
        return str(error)
    return "" if answer.stdout.strip().endswith(b"started") else reason or "it gave no reason"
