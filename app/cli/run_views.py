"""Finds runs, and prints them."""

import time
from collections.abc import Sequence

from ...launcher.public_json import run_json
from ...launcher.runs.record import Run
from ...launcher.runs.store import RunStore
from ...triage.findings import Finding
from .. import wording
from .as_text import aligned, findings_text
from .output import Output


def attend_to_runs() -> None:
    if any(not run.state.supervisor.is_alive() for run in RunStore().attended()):
        from ...launcher.runs.handing_over import reattach  # slow to load, and seldom needed

        reattach()


def find(reference: str) -> Run:
    attend_to_runs()
    return RunStore().find(reference)


def all_findings(run: Run) -> tuple[Finding, ...]:
    from ...launcher.logs.log_file import LogFile  # these are slow to load
    from ...launcher.metrics.collecting import Collector
    from ...launcher.metrics.health import alerts
    from ...launcher.runs.diagnosing import diagnose_run

    log = LogFile(run.log)
    log.refresh()
    health = alerts(*Collector(run.log, run).read(run), log.evidence_at)
    return (*diagnose_run(run), *(alert.finding for alert in health))


def print_run(run: Run, output: Output) -> tuple[Finding, ...]:
    findings = all_findings(run)
    if output.as_json:
        output.json(run_json(run, findings))
    else:
        output.text(run_text(run, findings))
    return findings


def run_text(run: Run, findings: tuple[Finding, ...]) -> str:
    from ...launcher.metrics.progress import progress_of  # `list` must not wait for these
    from ...launcher.runs.queue import Queue
    from ...launcher.runs.record import fix_outcome

    progress = progress_of(run)
    rows = [f"{run.name} ({run.id}): {run.status} {wording.progress(run, progress)}".strip()]
    rows += [f"  reward: {progress.reward:.4g}"] if progress and progress.reward is not None else []
    waiting = Queue.load().why_waiting(run.id) if run.status == "queued" else ""
    rows += [
        f"  {text}"
        for text in (waiting, run.start, run.note and f"note: {run.note}", f"log: {run.log}")
        if text
    ]
    if run.fix and (outcome := fix_outcome(run, findings)):
        rows.append(f"  {wording.FIX_OUTCOMES[outcome]}: {run.fix.title} (after {run.parent})")
    if findings:
        rows += ["", findings_text(findings)]
    if any(fix.safety != "manual" for finding in findings for fix in finding.fixes):
        rows += ["", f"To apply the fix and start again: trainmedic fix {run.id}"]
    return "\n".join(rows)


def table_text(runs: Sequence[Run]) -> str:
    rows = [("ID", "NAME", "STATUS", "STARTED", "TIME", "PROGRESS")]
    for run in runs:
        started = time.strftime("%Y-%m-%d %H:%M", time.localtime(run.created))
        taken = "" if run.seconds is None else wording.duration(run.seconds)
        rows.append(
            (
                run.id,
                run.name,
                run.status,
                started,
                taken,
                _pace(run) if run.status == "running" else "",
            )
        )
    return aligned(rows)


def _pace(run: Run) -> str:
    from ...launcher.metrics.progress import progress_of

    return wording.pace(progress_of(run))
