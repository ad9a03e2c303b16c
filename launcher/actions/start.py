"""Creates runs' folders and hands them over to be run. `launch` checks them before that."""

import os
import random
import sys
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ...triage.core.errors import UserError
from ..backends import backend_of
from ..backends.base import LaunchSpec
from ..checks.gpu_rules import gpus_wanted
from ..checks.output_rules import start_finding
from ..frameworks import framework_of
from ..frameworks.resolver import Resolver
from ..host.gpus import snapshot
from ..host.machine import this_host
from ..host.process_ids import ProcessId
from ..host.storage import PARALLEL_WRITES
from ..monitoring.metrics.kept_files import keep_metrics_of_predecessors
from ..monitoring.metrics.places import metric_places
from ..outputs.checkpoints import output_folder, will_resume
from ..runs.batches import new_batch, publish
from ..runs.record import Run
from ..runs.state import LOG_FILE, State
from ..runs.store import RunStore
from ..settings import require_known
from ..settings.secret_placeholders import with_secrets, without_secrets
from ..supervision.grants import require_room, with_named_gpus
from ..supervision.keeper_client import hand_to_keeper
from ..supervision.start_supervisor import launch_spec, start_supervisor
from ..supervision.stored_launch import QueuedLaunch, store_launch
from .gpu_env import gpu_env
from .record_origin import record_origin, record_origins
from .request import Launch


class _NewRun(NamedTuple):
    run: Run
    spec: LaunchSpec
    needs_unused_name: bool  # its name is not the user's own


def start(request: Launch, typed_secrets: Mapping[str, str] | None = None) -> Run:
    """Returns once the run has started or is queued. It raises MissingSecret to be called again."""
    return start_together([request], typed_secrets)[0]


def start_together(
    requests: Sequence[Launch], typed_secrets: Mapping[str, str] | None = None
) -> list[Run]:
    """Starts or queues a sweep's members: all of them, or none."""
    if sys.platform != "linux":
        raise UserError("Runs can be launched on Linux only. Diagnosing logs works everywhere.")
    store = RunStore()
    resolver = Resolver("installed" if backend_of(requests[0].settings).is_local else "files")
    new = [
        _new_run(request, store.folder / run_id, typed_secrets or {}, resolver)
        for request, run_id in zip(requests, _new_ids(len(requests)), strict=True)
    ]
    if new[0].run.policy.is_queued:
        found = snapshot()
        for item in new:
            require_room(item.run, found)
            item.spec.expects_gpus = bool(found.gpus)
    try:
        _add(store, new)
    except OSError as error:
        raise UserError(f"Cannot create the run's folder: {error}.") from None
    try:
        _hand_over(store, new)
    except (UserError, OSError):
        store.withdraw([item.run for item in new])
        raise
    return [Run.load(item.run.folder) for item in new]


def _new_ids(count: int) -> list[str]:
    numbers = random.SystemRandom().sample(range(1 << 24), count)
    return [f"{time.strftime('%Y%m%d-%H%M%S')}-{number:06x}" for number in numbers]


def _new_run(
    request: Launch, folder: Path, typed_secrets: Mapping[str, str], resolver: Resolver
) -> _NewRun:
    settings, backend = with_secrets(request.settings, typed_secrets), backend_of(request.settings)
    require_known(settings)
    where = settings.folder and str(Path(settings.folder).absolute())
    settings = backend.prepare(replace(settings, folder=where, trusted="all", taken_outputs=None))
    config = resolver(settings)
    own_gpus = gpu_env(config, request.policy.gpu_count)
    policy = replace(request.policy, is_queued=request.policy.is_queued and backend.is_local)
    if policy.gpu_count is None:
        policy = replace(policy, gpu_count=gpus_wanted(config))
    if policy.is_queued:
        settings = with_named_gpus(settings)
    output = output_folder(config)
    run = Run(
        folder=folder,
        name=request.name or framework_of(settings).run_name(config),
        created=time.time(),
        settings=without_secrets(settings),
        added_env=backend.added_env(settings) | own_gpus,
        parent=request.parent,
        fix=request.fix,
        state=State(ProcessId.own(), is_queued=policy.is_queued),
        status="queued" if policy.is_queued else "running",
        output=output and str(output),
        start=start_finding(config).title,
        resumes=will_resume(config),
        policy=policy,
        metric_places=metric_places(config),
        fixed_finding=request.fixed_finding,
        shell_gpus=os.environ.get("CUDA_VISIBLE_DEVICES"),
        host=this_host(),
    )
    return _NewRun(run, launch_spec(run, settings), not request.name or bool(request.parent))


def _add(store: RunStore, new: Sequence[_NewRun]) -> None:
    with new_batch(store) as batch:
        with ThreadPoolExecutor(PARALLEL_WRITES) as pool:
            drafts = list(pool.map(partial(_write_draft, batch), new))
        record_origins([draft for draft in drafts if draft.policy.is_queued])
        unnamed = [draft for draft, item in zip(drafts, new, strict=True) if item.needs_unused_name]
        if unnamed:
            store.listing()  # so that little is left to read under the lock
        with store.locked():
            # A removal during the checks is caught here. From now on, the runs keep their overlays.
            if not all(Path(folder).is_dir() for folder in drafts[0].settings.overlays):
                raise UserError("The run's overlay was just removed. Launch it again.")
            for draft in unnamed:
                if (name := store.unused_name(draft.name)) != draft.name:
                    replace(draft, name=name).save(draft.folder)
            publish(store, batch)


def _write_draft(batch: Path, new: _NewRun) -> Run:
    draft = replace(new.run, folder=batch / new.run.id)
    draft.folder.mkdir(mode=0o700)
    draft.save(draft.folder)
    (draft.folder / LOG_FILE).touch(mode=0o600)
    if draft.policy.is_queued or draft.policy.retries:
        store_launch(draft.folder, QueuedLaunch(new.spec, os.environ))
    return draft


def _hand_over(store: RunStore, new: Sequence[_NewRun]) -> None:
    if new[0].run.policy.is_queued:
        hand_to_keeper({item.run.id: QueuedLaunch(item.spec, os.environ) for item in new})
        return
    for run, spec, _ in new:
        keep_metrics_of_predecessors(run, store.listing().runs)
        start_supervisor(run.folder, spec)
        record_origin(run)
