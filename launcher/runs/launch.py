"""Creates a run's folder and hands it to a supervisor."""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from ...triage.errors import UserError
from ...triage.findings import Finding, Fix
from ..checking.judge import Judge
from ..checkpoints.sources import output_folder
from ..environment import activated, additions, free_port, launched_command, require_startable
from ..fixes import applied
from ..frameworks import framework_of
from ..settings import Settings, require_known
from ..withheld import with_secrets, without_secrets
from .processes import RUN_TAG, ProcessId
from .record import AppliedFix, Run
from .state import LOG_FILE, State
from .store import RunStore

_SUPERVISOR_LOG = "supervisor.log"
# Ray adds up to 68 bytes to it, and a socket's path may have 107.
_SHORT_TEMP = "/tmp"


@dataclass(frozen=True)
class Launch:
    settings: Settings
    name: str | None = None
    parent: str | None = None
    fix: AppliedFix | None = None


def fix_launch(run: Run, finding: Finding, fix: Fix) -> Launch:
    """It keeps the failed run's output folder, so that it goes on from the last checkpoint."""
    record = AppliedFix(fix.title, finding.title, fix.before, {**fix.changes, **fix.env})
    name = re.sub(r"-fix(?:-\d+)?$", "", run.name) + "-fix"
    return Launch(applied(run.settings, fix), RunStore().unused_name(name), run.id, record)


def cloned(settings: Settings) -> Settings:
    suffix = f"-copy-{secrets.token_hex(2)}"
    command = framework_of(settings.command).with_own_outputs(settings.command, suffix)
    return replace(settings, command=command)


def start(launch: Launch, typed_secrets: Mapping[str, str] | None = None) -> Run:
    """Returns once the trainer has been started. Raises MissingSecret to be called again."""
    if sys.platform != "linux":
        raise UserError("Runs can be launched on Linux only. Diagnosing logs works everywhere.")
    settings = with_secrets(launch.settings, typed_secrets or {})
    require_known(settings)
    folder = settings.folder and str(Path(settings.folder).absolute())
    settings = replace(settings, folder=folder, trusted="all")
    program = require_startable(settings)
    env = activated(settings)
    try:
        run = _create(launch, settings, env)
    except OSError as error:
        raise UserError(f"Cannot create the run's folder: {error}.") from None
    orders = {
        "program": str(program),
        "command": launched_command(settings),
        "folder": settings.folder,
        "env": {**env, **run.added_env, "PWD": settings.folder, RUN_TAG: run.id},
        "ray_folder": run.added_env.get("RAY_TMPDIR"),
    }
    _hand_over(run.folder, json.dumps(orders))
    return Run.load(run.folder)


def _create(launch: Launch, settings: Settings, env: Mapping[str, str]) -> Run:
    store = RunStore()
    store.folder.mkdir(mode=0o700, exist_ok=True)
    name = launch.name or store.unused_name(
        framework_of(settings.command).run_name(settings.command)
    )
    launcher = ProcessId.of(os.getpid())
    assert launcher
    # Filled under a hidden name, so that no reader meets half a run.
    draft = Path(tempfile.mkdtemp(prefix=".", dir=store.folder))
    added = additions(settings, "", str(free_port()), env)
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
            state=State(launcher),
            status="running",
            output=(output := output_folder(Judge("options").config(settings))) and str(output),
        )
        run.save(draft)
        (draft / LOG_FILE).touch(mode=0o600)
        draft.rename(run.folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return run


def _hand_over(folder: Path, orders: str) -> None:
    """The orders go through a pipe, since they may hold secrets."""
    with (folder / _SUPERVISOR_LOG).open("w+b") as complaints:
        answer = subprocess.run(
            [sys.executable, "-m", f"{__package__}.supervisor", str(folder)],
            input=orders.encode(),
            stdout=subprocess.PIPE,
            stderr=complaints,
            cwd="/",
            env={name: value for name, value in os.environ.items() if name != RUN_TAG},
            start_new_session=True,
            check=False,
        )
        if answer.stdout.strip().endswith(b"started"):
            return
        complaints.seek(0)
        reason = complaints.read().decode(errors="replace").strip().rpartition("\n")[2]
    shutil.rmtree(folder, ignore_errors=True)
    raise UserError(f"The run's supervisor did not start: {reason or 'it gave no reason'}")
