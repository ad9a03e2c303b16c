"""Gives a new supervisor, or a new keeper, to each run that goes on or waits without one."""

import os
import time
from contextlib import suppress
from itertools import groupby

from ...triage.core.errors import UserError
from ...triage.core.findings import Finding
from ..backends import backend_of
from ..backends.base import LaunchSpec
from ..host.app_log import logged
from ..runs.notices import add_notices
from ..runs.record import Run
from ..runs.store import RunStore
from ..settings.secret_placeholders import MissingSecret, with_secrets
from ..settings.variables import VISIBLE_GPUS
from . import queue
from .attendance import attended_runs, needs_supervisor
from .bookings import visible_devices
from .keeper_client import hand_to_keeper
from .start_supervisor import launch_spec, start_supervisor
from .stored_launch import QueuedLaunch, has_stored_launch, stored_launch, stored_shell


def reattach() -> None:
    store = RunStore()
    orphans = sorted(filter(needs_supervisor, attended_runs()), key=lambda run: run.created)
    for run in (run for run in orphans if not run.state.is_queued):
        with logged(f"give {run.id} a new supervisor", UserError, OSError), store.locked():
            if needs_supervisor(run := Run.load(run.folder)):
                _supervise_again(run)
    with logged("give queued runs a new keeper", UserError, OSError):
        _queue_again([run for run in orphans if run.state.is_queued])


def _supervise_again(run: Run) -> None:
    if run.state.trainer and not backend_of(run.settings).has_relay:
        devices = visible_devices(run)
        env = {} if devices is None else {VISIBLE_GPUS: devices}
        start_supervisor(run.folder, LaunchSpec(env), stored_shell(run))
        return
    spec = launch_spec(run, with_secrets(run.settings, {}))
    if relay := run.state.trainer:  # a new supervisor needs a relay that is its own child
        relay.send(9)
        while relay.is_alive():
            time.sleep(0.01)
    start_supervisor(run.folder, spec, stored_shell(run))


def _queue_again(runs: list[Run]) -> None:
    """A run that cannot be started from here stays queued, and says why."""
    launches: dict[str, QueuedLaunch] = {}
    for run in runs:
        try:
            launches[run.id] = _recovered_launch(run)
        except MissingSecret as missing:
            _explain(
                run,
                f"Its secret {missing.name} was lost with the queue's keeper. Set that variable "
                "and run `trainmedic queue`, or stop the run and resume it.",
            )
        except UserError as error:
            _explain(run, f"It cannot be started just now. {error}")
    for _, same_shell in groupby(launches.items(), key=lambda item: item[1].shell):
        hand_to_keeper(dict(same_shell))


def _recovered_launch(run: Run) -> QueuedLaunch:
    if not has_stored_launch(run):
        spec = launch_spec(run, with_secrets(run.settings, {}))
        _notice(
            run,
            "It has the environment of the shell that found it waiting",
            "An earlier release queued it, and did not store the environment that it came from.",
        )
        return QueuedLaunch(spec, os.environ)
    launch, missing = stored_launch(run)
    if missing:
        _notice(
            run,
            f"It starts without {', '.join(missing)}",
            "The queue's keeper was killed, and secrets are not stored. The rest of the "
            "environment that it was queued from is as it was.",
        )
    return launch


def _notice(run: Run, title: str, explanation: str) -> None:
    add_notices(run, [Finding("changed-environment", "config", "warning", title, explanation)])


def _explain(run: Run, reason: str) -> None:
    with queue.editing() as waiting, suppress(UserError):
        if needs_supervisor(run := Run.load(run.folder)):
            queue.enter(waiting, run, run.state.supervisor).reason = reason
