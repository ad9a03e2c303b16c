"""Creates a run's folder and hands it to a supervisor."""

import json
import os
import re
import secrets
import shutil
import sys
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...triage.errors import UserError
from ...triage.findings import Finding, Fix
from ...triage.numbers import count
from ..checking.gpu_rules import gpus_wanted
from ..checking.judge import Judge
from ..checkpoints.copies import with_own_outputs
from ..checkpoints.sources import (
    is_resuming,
    output_folder,
    resume_source,
    say_how_it_starts,
)
from ..environment import activated, additions, free_port, require_startable
from ..fixes import applied
from ..frameworks import framework_of
from ..gpus import snapshot
from ..metrics.kept_files import keep_metrics_of_predecessors
from ..metrics.places import metric_places
from ..settings import Settings, require_known
from ..withheld import with_secrets, without_secrets
from . import queue
from .handing_over import hand_over, orders_for
from .processes import ProcessId
from .record import AppliedFix, Care, Run
from .state import LOG_FILE, State
from .store import RunStore

# Ray adds up to 68 bytes to it, and a socket's path may have 107.
_SHORT_TEMP = "/tmp"


@dataclass(frozen=True)
class Launch:
    settings: Settings
    name: str | None = None
    parent: str | None = None
    fix: AppliedFix | None = None
    care: Care = field(default_factory=Care)


def _child_name(run: Run, word: str) -> str:
    return RunStore().unused_name(re.sub(r"-(?:fix|resumed)(?:-\d+)?$", "", run.name) + f"-{word}")


def _inherited(run: Run) -> Care:
    """A run that was given its GPUs by the queue needs them given again."""
    return Care(
        run.care.is_queued,
        run.care.gpu_count if run.care.is_queued else None,
        retries=run.care.retries,
        stall_minutes=run.care.stall_minutes,
    )


def fix_launch(run: Run, finding: Finding, fix: Fix) -> Launch:
    """It keeps the failed run's output folder, so that it goes on from the last checkpoint."""
    record = AppliedFix(fix.title, finding.title, fix.before, {**fix.changes, **fix.env})
    return Launch(
        applied(run.settings, fix), _child_name(run, "fix"), run.id, record, _inherited(run)
    )


def resume_launch(run: Run) -> Launch:
    from .resuming import newest_checkpoint, resume_changes  # slow to load

    if run.is_live:
        raise UserError(f"{run.name} is {run.status}, so there is nothing to resume.")
    changes: Mapping[str, str | None] = {}
    if step := newest_checkpoint(run):
        changes = resume_changes(run, step)
    elif not run.state.is_queued:  # one that never started is just queued again
        where = (
            f"{run.output} holds no complete one of its"
            if run.output
            else "its output folder is not known"
        )
        raise UserError(
            f"{run.name} has no checkpoint to resume from: {where}. Clone it to start afresh."
        )
    settings = applied(run.settings, Fix("", "", "safe", changes))
    return Launch(settings, _child_name(run, "resumed"), run.id, care=_inherited(run))


def cloned(settings: Settings, suffix: str | None = None) -> Settings:
    """Returns a copy with outputs of its own. The checks refuse it where that is not certain."""
    config = Judge("options").config(settings)
    return with_own_outputs(config, suffix or f"-copy-{secrets.token_hex(2)}")


def start(launch: Launch, typed_secrets: Mapping[str, str] | None = None) -> Run:
    """Returns once the run has started or is queued. Raises MissingSecret to be called again."""
    from .origin import record_origin  # slow to load

    if sys.platform != "linux":
        raise UserError("Runs can be launched on Linux only. Diagnosing logs works everywhere.")
    settings = with_secrets(launch.settings, typed_secrets or {})
    require_known(settings)
    folder = settings.folder and str(Path(settings.folder).absolute())
    settings = replace(settings, folder=folder, trusted="all", taken_outputs=None)
    if settings.ray_address:
        settings = _for_a_cluster(settings)
        launch = replace(launch, care=replace(launch.care, is_queued=False))
    else:
        require_startable(settings)
    try:
        run = _create(launch, settings)
    except OSError as error:
        raise UserError(f"Cannot create the run's folder: {error}.") from None
    try:
        if run.care.is_queued:
            record_origin(run)
            with queue.editing() as waiting:
                queue.enter(waiting, run, run.state.supervisor)
        keep_metrics_of_predecessors(run, RunStore().listing().runs)
        hand_over(run.folder, orders_for(run, settings))
    except (UserError, OSError):
        shutil.rmtree(run.folder, ignore_errors=True)
        queue.leave(run.id)
        raise
    if not run.care.is_queued:
        record_origin(run)
    return Run.load(run.folder)


def _for_a_cluster(settings: Settings) -> Settings:
    """Variables in the runtime env become the run's own, where secrets are withheld."""
    from .cluster import TOKEN, Jobs, runtime_env_of

    if not settings.command:
        raise UserError("There is no command to run.")
    Jobs(settings.ray_address or "", settings.env.get(TOKEN) or os.environ.get(TOKEN)).ask(
        "GET", "/api/version"
    )
    runtime_env = runtime_env_of(settings)
    variables = {
        str(name): str(value) for name, value in dict(runtime_env.pop("env_vars", {})).items()
    }
    return replace(
        settings,
        env=variables | dict(settings.env),
        runtime_env=json.dumps(runtime_env) if runtime_env else "",
    )


def _require_room(settings: Settings, care: Care) -> None:
    """A run that could never have its turn must not hold up the queue."""
    found = snapshot()
    allowed = queue.allowed_cards(found)
    if found.cards and (barred := [index for index in settings.gpus or () if index not in allowed]):
        raise UserError(f"The queue may not use GPU {barred[0]}. See `trainmedic config`.")
    if found.cards and settings.gpus is None and (care.gpu_count or 1) > len(allowed):
        raise UserError(
            f"The run wants {count(care.gpu_count or 1, 'GPU')}, and the queue may use "
            f"{len(allowed)}."
        )


def _create(launch: Launch, settings: Settings) -> Run:
    store, config, care = (
        RunStore(),
        Judge("command" if settings.ray_address else "options").config(settings),
        launch.care,
    )
    care = replace(
        care, gpu_count=gpus_wanted(config) if care.gpu_count is None else care.gpu_count
    )
    if care.is_queued:
        if settings.gpus is None and re.fullmatch(
            r"\d+(,\d+)*", named := settings.env.get("CUDA_VISIBLE_DEVICES", "")
        ):
            settings = replace(settings, gpus=tuple(map(int, named.split(","))))
        _require_room(settings, care)
    store.folder.mkdir(mode=0o700, exist_ok=True)
    name = launch.name or store.unused_name(
        framework_of(settings.command).run_name(settings.command)
    )
    added = (
        {}
        if settings.ray_address
        else additions(settings, "", str(free_port()), activated(settings))
    )
    output, said = output_folder(config), say_how_it_starts(config, resume_source(config))
    # Filled under a hidden name, so that no reader meets half a run.
    draft = Path(tempfile.mkdtemp(prefix=".", dir=store.folder))
    try:
        if "RAY_TMPDIR" in added:
            added["RAY_TMPDIR"] = tempfile.mkdtemp(prefix="tm-", dir=_SHORT_TEMP)
        run = Run(
            folder=store.folder / f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}",
            name=name,
            created=time.time(),
            settings=without_secrets(settings),
            added_env=added,
            parent=launch.parent,
            fix=launch.fix,
            state=State(ProcessId.own(), is_queued=care.is_queued),
            status="queued" if care.is_queued else "running",
            output=output and str(output),
            start=said.title,
            resumes=is_resuming(said),
            care=care,
            metric_places=metric_places(config),
        )
        run.save(draft)
        (draft / LOG_FILE).touch(mode=0o600)
        store.mark_live(run.id)
        draft.rename(run.folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return run
