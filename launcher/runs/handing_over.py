"""Starts a supervisor: for a new run, or for one whose supervisor was killed."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...triage.errors import UserError
from ..environment import activated, launched_command, require_startable
from ..gpus import snapshot
from ..settings import Settings
from ..storage import home
from ..withheld import secrets_of, with_secrets
from . import queue
from .processes import RUN_TAG
from .record import Run
from .state import SUPERVISOR_LOG, Ending
from .store import RunStore

UNREACHABLE_FILE = "unreachable"


def orders_for(run: Run, settings: Settings) -> dict[str, Any]:
    """`settings` are the run's, with their secrets."""
    orders: dict[str, Any] = {"folder": settings.folder, "secrets": secrets_of(settings)}
    if settings.ray_address:
        from .cluster import ORDERS, TOKEN, job_for  # slow to load

        job = {
            "address": settings.ray_address,
            "job": job_for(settings, launched_command(settings), run.id),
        }
        token = {TOKEN: settings.env[TOKEN]} if TOKEN in settings.env else {}
        env = {
            **os.environ,
            **token,
            ORDERS: json.dumps(job),
            RUN_TAG: run.id,
            "CUDA_VISIBLE_DEVICES": "",
        }
        command = [
            sys.executable,
            "-P",
            "-m",
            f"{__package__}.relay",
            str(run.folder / UNREACHABLE_FILE),
        ]
        return orders | {"program": sys.executable, "command": command, "env": env}
    return orders | {
        "program": str(require_startable(settings)),
        "command": launched_command(settings),
        "env": {**activated(settings), **run.added_env, "PWD": settings.folder, RUN_TAG: run.id},
        "expects_gpus": run.care.is_queued and bool(snapshot().cards),
    }


def hand_over(folder: Path, orders: dict[str, Any]) -> None:
    """The orders go through a pipe, since they may hold secrets."""
    env = {name: value for name, value in os.environ.items() if name != RUN_TAG}
    with (folder / SUPERVISOR_LOG).open("a+b") as complaints:
        answer = subprocess.run(
            [sys.executable, "-m", f"{__package__}.supervisor", str(folder)],
            input=json.dumps(orders).encode(),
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
    for run in filter(_is_unattended, store.attended()):
        with suppress(UserError, OSError), store.locked():
            if _is_unattended(run := Run.load(run.folder)):
                _reattach(run)
        if Run.load(run.folder).state.ending:
            queue.leave(run.id)


def _is_unattended(run: Run) -> bool:
    is_on = run.is_live or bool(run.settings.ray_address)
    return is_on and not run.state.ending and not run.state.supervisor.is_alive()


def _reattach(run: Run) -> None:
    if run.state.trainer and not run.settings.ray_address:
        visible = (
            ",".join(map(str, run.gpus))
            if run.gpus
            else run.settings.env.get("CUDA_VISIBLE_DEVICES")
        )
        hand_over(run.folder, {"env": {"CUDA_VISIBLE_DEVICES": visible}, "secrets": {}})
        return
    try:
        orders = orders_for(run, with_secrets(run.settings, {}))
    except UserError:
        if run.state.is_queued:  # its secrets died with its supervisor, or its program is gone
            replace(run.state, ending=Ending(time.time(), None, stopped=False)).save(run.folder)
        return
    if relay := run.state.trainer:  # a new supervisor needs a relay that is its own child
        relay.send(9)
        while relay.is_alive():
            time.sleep(0.01)
    hand_over(run.folder, orders)
