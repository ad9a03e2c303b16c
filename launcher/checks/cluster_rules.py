"""Checks the files of a job whose cluster seems to be on this machine."""

from dataclasses import replace

from ...triage.core.errors import UserError
from ...triage.core.findings import Finding, errors_in
from ..settings import Settings
from .fix_search import problem_of
from .runner import RuleRunner


def local_cluster_findings(settings: Settings, known: list[Finding]) -> list[Finding]:
    """They are only warnings, since a local address may be a tunnel to another machine."""
    if not settings.ray_address:
        return []
    from ..options.runtime_env import as_local_run, is_this_machine  # slow to load

    try:
        local = as_local_run(settings) if is_this_machine(settings.ray_address) else None
    except UserError:  # its code is in an archive, or a launch says what is wrong
        return []
    if not local:
        return []
    runner, seen = RuleRunner("files"), set(map(problem_of, known))
    local = replace(local, env={**local.env, "RAY_ADDRESS": "auto"})  # it has the cluster's GPUs
    found = errors_in(runner.findings(runner.config(local)))
    return [replace(item, severity="warning") for item in found if problem_of(item) not in seen]
