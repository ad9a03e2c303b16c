"""Starts a supervisor: for a new run, or for one whose supervisor was killed."""

import json
import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

from ...triage.core.errors import UserError
from ..backends import backend_of
from ..backends.base import LaunchSpec
from ..host.app_log import logged, logger
from ..host.process_ids import RUN_TAG
from ..host.storage import home
from ..runs.record import Run
from ..runs.state import SUPERVISOR_LOG, Ending
from ..runs.store import RunStore
from ..settings import Settings
from ..settings.secret_placeholders import secrets_of, with_secrets
from . import queue
from .attendance import attended_runs, needs_supervisor
from .processes import SUPERVISOR_MODULE


def launch_spec(run: Run, settings: Settings) -> LaunchSpec:
    """Returns what the supervisor needs. `settings` are the run's, with their secrets."""
    return replace(backend_of(settings).launch_spec(run, settings), secrets=secrets_of(settings))


def start_supervisor(folder: Path, spec: LaunchSpec) -> None:
    """Returns once the supervisor has the run on record."""
    env = {name: value for name, value in os.environ.items() if name != RUN_TAG}
    with (folder / SUPERVISOR_LOG).open("a+b") as complaints:
        answer = subprocess.run(
            [sys.executable, "-m", SUPERVISOR_MODULE, str(folder)],
            input=json.dumps(vars(spec)).encode(),
            stdout=subprocess.PIPE,
            stderr=complaints,
            cwd="/",
            env=env | {"TRAINMEDIC_HOME": str(home())},
            start_new_session=True,
            check=False,
        )
        complaints.seek(0)
        reason = complaints.read().decode(errors="replace").strip().rpartition("\n")[2]
    is_on_record = Run.load(folder).state.supervisor.pid != os.getpid()  # even if killed just after
    if not answer.stdout.strip().endswith(b"started") and not is_on_record:
        raise UserError(f"The run's supervisor did not start: {reason or 'it gave no reason'}")


def reattach() -> None:
    """Gives a new supervisor to each run that goes on, or waits, without one."""
    store = RunStore()
    for run in filter(needs_supervisor, attended_runs()):
        with logged(f"give {run.id} a new supervisor", UserError, OSError), store.locked():
            if needs_supervisor(run := Run.load(run.folder)):
                _reattach(run)
        if Run.load(run.folder).state.ending:
            queue.leave(run.id)


def _reattach(run: Run) -> None:
    if run.state.trainer and not backend_of(run.settings).has_relay:
        visible = run.settings.env.get("CUDA_VISIBLE_DEVICES")
        if run.gpus:
            visible = ",".join(map(str, run.gpus))
        env = {} if visible is None else {"CUDA_VISIBLE_DEVICES": visible}
        start_supervisor(run.folder, LaunchSpec(env))
        return
    try:
        spec = launch_spec(run, with_secrets(run.settings, {}))
    except UserError as error:
        logger().warning("Could not start %s again: %s", run.id, error)
        if run.state.is_queued:  # its secrets died with its supervisor, or its program is gone
            replace(run.state, ending=Ending(time.time(), None, stopped=False)).save(run.folder)
        return
    if relay := run.state.trainer:  # a new supervisor needs a relay that is its own child
        relay.send(9)
        while relay.is_alive():
            time.sleep(0.01)
    start_supervisor(run.folder, spec)
