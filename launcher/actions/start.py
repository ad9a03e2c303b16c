"""Creates a run's folder and hands it to a supervisor. `launch` checks the run before that."""

import os
import re
import secrets
import shutil
import sys
import tempfile
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ...triage.core.errors import UserError
from ...triage.core.numbers import count
from ..backends import backend_of
from ..checks.gpu_rules import gpus_wanted
from ..checks.output_rules import start_finding
from ..frameworks import framework_of
from ..frameworks.resolver import resolve
from ..host.gpus import snapshot
from ..host.process_ids import ProcessId
from ..monitoring.metrics.kept_files import keep_metrics_of_predecessors
from ..monitoring.metrics.places import metric_places
from ..options.config import Config
from ..outputs.checkpoints import output_folder, will_resume
from ..runs.record import Run, RunPolicy
from ..runs.state import LOG_FILE, State
from ..runs.store import RunStore
from ..settings import Settings, require_known
from ..settings.secret_placeholders import with_secrets, without_secrets
from ..supervision import queue
from ..supervision.start_supervisor import launch_spec, start_supervisor
from .record_origin import record_origin
from .request import Launch


def start(request: Launch, typed_secrets: Mapping[str, str] | None = None) -> Run:
    """Returns once the run has started or is queued. It raises MissingSecret to be called again."""
    if sys.platform != "linux":
        raise UserError("Runs can be launched on Linux only. Diagnosing logs works everywhere.")
    settings, backend = (
        with_secrets(request.settings, typed_secrets or {}),
        backend_of(request.settings),
    )
    require_known(settings)
    folder = settings.folder and str(Path(settings.folder).absolute())
    settings = backend.prepare(replace(settings, folder=folder, trusted="all", taken_outputs=None))
    if not backend.is_local:
        request = request.with_policy(is_queued=False)
    config = resolve(settings, "installed" if backend.is_local else "files")
    try:
        run = _create(request, config)
    except OSError as error:
        raise UserError(f"Cannot create the run's folder: {error}.") from None
    try:
        _require_overlays(settings)
        if run.policy.is_queued:
            record_origin(run)
            with queue.editing() as waiting:
                queue.enter(waiting, run, run.state.supervisor)
        keep_metrics_of_predecessors(run, RunStore().listing().runs)
        start_supervisor(run.folder, launch_spec(run, settings))
    except (UserError, OSError):
        shutil.rmtree(run.folder, ignore_errors=True)
        queue.leave(run.id)
        raise
    if not run.policy.is_queued:
        record_origin(run)
    return Run.load(run.folder)


def _require_overlays(settings: Settings) -> None:
    """Catches a removal during the checks. From now on, the live run keeps its overlays."""
    if settings.overlays:
        with RunStore().locked():
            if not all(Path(folder).is_dir() for folder in settings.overlays):
                raise UserError("The run's overlay was just removed. Launch it again.")


def _require_room(settings: Settings, policy: RunPolicy) -> None:
    """A run that could never have its turn must not hold up the queue."""
    found = snapshot()
    allowed = queue.allowed_gpus(found)
    if found.gpus and (barred := [index for index in settings.gpus or () if index not in allowed]):
        raise UserError(f"The queue may not use GPU {barred[0]}. See `trainmedic config`.")
    if found.gpus and settings.gpus is None and (policy.gpu_count or 1) > len(allowed):
        raise UserError(
            f"The run wants {count(policy.gpu_count or 1, 'GPU')}, and the queue may use "
            f"{len(allowed)}."
        )


def _create(request: Launch, config: Config) -> Run:
    store, settings, policy = RunStore(), config.settings, request.policy
    if policy.gpu_count is None:
        policy = replace(policy, gpu_count=gpus_wanted(config))
    if policy.is_queued:
        named = settings.env.get("CUDA_VISIBLE_DEVICES", "")
        if settings.gpus is None and re.fullmatch(r"\d+(,\d+)*", named):
            settings = replace(settings, gpus=tuple(map(int, named.split(","))))
        _require_room(settings, policy)
    store.folder.mkdir(mode=0o700, exist_ok=True)
    name = request.name or store.unused_name(framework_of(settings).run_name(config))
    output = output_folder(config)
    # It is filled under a hidden name, so that no reader meets half a run.
    draft = Path(tempfile.mkdtemp(prefix=".", dir=store.folder))
    try:
        run = Run(
            folder=store.folder / f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}",
            name=name,
            created=time.time(),
            settings=without_secrets(settings),
            added_env=backend_of(settings).added_env(settings),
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
        )
        run.save(draft)
        (draft / LOG_FILE).touch(mode=0o600)
        store.mark_live(run.id)
        draft.rename(run.folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return run
