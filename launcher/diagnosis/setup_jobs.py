"""Reports the background jobs of a set-up snippet that ended before the trainer did."""

import time
from dataclasses import replace

from ...triage.core.findings import Finding, Fix
from ..frameworks.servers import looks_like_server
from ..runs.companion_states import EndedJob, ended_jobs
from ..runs.record import Run

SETUP_JOB_DIED = "setup-job-died"

# What a process says when another has vanished, or when its log shows nothing.
_SYMPTOM_KINDS = {"communication", "incomplete", "interrupted"}
_SYMPTOM_IDS = {"exit-status"}


def is_only_a_symptom(finding: Finding) -> bool:
    return finding.kind in _SYMPTOM_KINDS or finding.id in _SYMPTOM_IDS


def with_job_findings(run: Run, findings: tuple[Finding, ...]) -> tuple[Finding, ...]:
    """Puts a dead job first only where the run failed for no reason of its own."""
    jobs = [_finding(job) for job in ended_jobs(run.folder) if _has_died(job)]
    if not jobs:
        return findings
    if run.status == "failed" and findings and is_only_a_symptom(findings[0]):
        return (replace(jobs[0], severity="error"), *findings, *jobs[1:])
    return (*findings, *jobs)


def _has_died(job: EndedJob) -> bool:
    """A server never finishes. Its status is 0 all the same where it writes into a pipe."""
    return job.exit_code != 0 or looks_like_server(job.command.split())


def _finding(job: EndedJob) -> Finding:
    moment = time.strftime("%H:%M:%S", time.localtime(job.time))
    fix = Fix(
        "Make it a companion",
        "A companion has its own log, the trainer waits until it is ready, and its errors are "
        "diagnosed. Add one in the form, or with `--companion`.",
        "manual",
    )
    return Finding(
        SETUP_JOB_DIED,
        "incomplete",
        "warning",
        "A background job of the set-up snippet died",
        f"It exited with status {job.exit_code} at {moment}. What it printed is in the run's log, "
        f"unless the snippet sent that elsewhere.\n```\n{job.command.replace('```', '')}\n```",
        fixes=(fix,),
        source="run",
        values={"exit_code": job.exit_code, "command": job.command},
    )
