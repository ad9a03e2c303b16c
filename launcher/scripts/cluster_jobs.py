"""Imports `ray job submit` as a run on that cluster, and says what became of it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...triage.core.errors import UserError
from ...triage.core.findings import Finding, Fix
from ..options.runtime_env import PLAIN_KEYS, TOKEN, USUAL_ADDRESS, as_cluster_run, runtime_env_of
from ..settings import Settings
from ..settings.ray_submit import submit_in
from .trace import Call

CLUSTER_JOB, KEPT_SUBMIT = "cluster-job", "kept-ray-submit"

_CLIENTS_VARIABLES = ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS", TOKEN)


def imported_job(settings: Settings, calls: Sequence[Call] = ()) -> tuple[Settings, list[Finding]]:
    """`calls` are the script's, if the command is a script's."""
    if not submit_in(settings.command):
        return settings, []
    # A job inherits from its cluster, and not from the shell that submits it.
    starts_it = any(call.command[1:2] == ("start",) and "--head" in call.command for call in calls)
    names = settings.env if starts_it or not calls else _CLIENTS_VARIABLES
    env = {name: text for name, text in settings.env.items() if name in names}
    try:
        job = as_cluster_run(replace(settings, env=env))
    except UserError as error:
        title = "The job is left to Ray's own client"
        explanation = f"{error} So `ray job submit` runs as it is, and Stop does not reach the job."
        note = Finding(KEPT_SUBMIT, "config", "warning", title, explanation)
        return settings, [note]
    explanation = " ".join(_about(job, sorted(settings.env.keys() - job.env.keys() - env.keys())))
    if starts_it:
        explanation += " The script's `ray start` is skipped, so start the cluster first."
    fix = Fix(
        "Run it on this machine instead",
        "Press the button above the form, or on the command line add `--local`. The run then gets "
        f"a Ray of its own, the working dir and the variables{_not_local(job)}.",
        "manual",
    )
    title = f"The job goes to the Ray cluster at {job.ray_address}"
    values = {"address": job.ray_address or ""}
    return job, [
        Finding(CLUSTER_JOB, "config", "info", title, explanation, None, (fix,), values=values)
    ]


def _about(job: Settings, left_out: Sequence[str]) -> Iterator[str]:
    yield "Trainmedic submits it in place of `ray job submit`, and follows it to its end."
    if job.ray_address == USUAL_ADDRESS:
        yield "For another dashboard, change Cluster, or add `--ray ADDRESS`."
    if left_out:
        yield f"As with Ray's client, the job does not get the script's {', '.join(left_out)}."


def _not_local(job: Settings) -> str:
    others = sorted(runtime_env_of(job).keys() - PLAIN_KEYS)
    return (
        f", but not the runtime env's {', '.join(f'`{key}`' for key in others)}" if others else ""
    )
