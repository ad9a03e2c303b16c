"""Submits the run to a Ray cluster as a job. Its client is slow to load, so that loads on use."""

import json
import os
import sys

from ....triage.core.errors import UserError
from ....triage.core.findings import Finding
from ...host.environment import launched_command
from ...host.process_ids import RUN_TAG
from ...host.small_files import read_small
from ...runs.record import Run
from ...settings import Settings
from ..base import Backend, LaunchSpec

_UNREACHABLE_FILE = "unreachable"  # the relay writes why


class RayBackend(Backend):
    is_local = False
    has_relay = True

    def claims(self, settings: Settings) -> bool:
        return bool(settings.ray_address)

    def prepare(self, settings: Settings) -> Settings:
        """Makes the runtime env's variables the run's own, where secrets are withheld."""
        from ...options.runtime_env import TOKEN, runtime_env_of, with_runtime_env
        from .jobs import Jobs
        from .packages import for_the_cluster

        if not settings.command:
            raise UserError("There is no command to run.")
        if settings.companions:
            raise UserError("A cluster run cannot have companions.")
        runtime_env = runtime_env_of(settings)
        for_the_cluster(runtime_env, settings.folder, lambda _package: "")  # to refuse it now
        token = settings.env.get(TOKEN) or os.environ.get(TOKEN)
        Jobs(settings.ray_address or "", token).ask("GET", "/api/version")
        return with_runtime_env(settings, runtime_env)

    def launch_spec(self, run: Run, settings: Settings) -> LaunchSpec:
        from ...options.runtime_env import TOKEN
        from .jobs import JOB_VARIABLE, job_for

        job = job_for(settings, launched_command(settings), run.id)
        env = {**os.environ, RUN_TAG: run.id, "CUDA_VISIBLE_DEVICES": ""}
        env[JOB_VARIABLE] = json.dumps({"address": settings.ray_address, "job": job})
        if TOKEN in settings.env:
            env[TOKEN] = settings.env[TOKEN]
        relay = ("-P", "-m", f"{__name__}.relay", str(run.folder / _UNREACHABLE_FILE))
        return LaunchSpec(env, sys.executable, (sys.executable, *relay), settings.folder)

    def findings(self, run: Run) -> list[Finding]:
        marker = run.folder / _UNREACHABLE_FILE
        if run.is_live and (why := read_small(marker)):
            title = "The cluster does not answer"
            explanation = (
                f"{why} The job may well go on. Trainmedic keeps trying, and loses no line."
            )
        elif run.status == "stopped" and marker.exists():
            title = "The job may still be running"
            explanation = (
                f"The cluster did not answer. Run `ray job stop trainmedic-{run.id}` once it does."
            )
        else:
            return []
        return [Finding("cluster-unreachable", "communication", "warning", title, explanation)]
