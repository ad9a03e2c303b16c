"""Finds runs, and prints them."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...launcher.actions.companion_status import companion_statuses
from ...launcher.actions.public_json import run_json
from ...launcher.runs.answer_files import newest_answer_file
from ...launcher.runs.record import Run
from ...triage.core.errors import UserError
from ...triage.core.findings import Finding
from ..text import wording
from ..text.companion_wording import companion_line
from .as_text import aligned, findings_text
from .output import Output

if TYPE_CHECKING:
    from ...launcher.actions.report import RunReport


def print_run(run: Run, output: Output) -> tuple[Finding, ...]:
    from ...launcher.actions.report import run_report  # `list` must not wait for it to load

    report = run_report(run)
    if newest_answer_file(run.folder):
        _print_with_answer(report, output)
    elif output.as_json:
        output.json(run_json(report.run, report.findings))
    else:
        output.text(run_text(report))
    return report.findings


def _print_with_answer(report: RunReport, output: Output) -> None:
    from ...launcher.actions.answer_json import answer_json  # these are slow to load
    from ...launcher.actions.ask import about_run
    from .answer_text import stored_answer_text

    run, reviewed = report.run, None
    try:
        reviewed = about_run(run, report.findings).stored_review()
    except UserError as error:  # a damaged answer must not hide the run
        output.note(str(error))
    if output.as_json:
        answer = reviewed and answer_json(reviewed)
        output.json(run_json(run, report.findings) | {"answer": answer})
    else:
        output.text(run_text(report))
        if reviewed:
            output.text(f"\n{stored_answer_text(reviewed, run.id)}")


def run_text(report: RunReport) -> str:
    run, findings, progress = report.run, report.findings, report.progress
    rows = [
        f"{run.name} ({run.id}): {wording.status(run)} {wording.progress(run, progress)}".strip()
    ]
    rows += [f"  reward: {progress.reward:.4g}"] if progress and progress.reward is not None else []
    rows += [
        f"  {text}"
        for text in (report.waiting, run.start, run.note and f"note: {run.note}", f"log: {run.log}")
        if text
    ]
    rows += [f"  {companion_line(item)}" for item in companion_statuses(run)]
    if run.fix and (outcome := report.fix_outcome):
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
                wording.status(run),
                started,
                taken,
                _pace(run) if run.status == "running" else "",
            )
        )
    return aligned(rows)


def _pace(run: Run) -> str:
    from ...launcher.monitoring.metrics.progress import progress_of

    return wording.pace(progress_of(run))
