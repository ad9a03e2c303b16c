"""Runs as JSON and as plain text."""

import time
from collections.abc import Sequence

from ...launcher.reports import fix_outcome
from ...launcher.runs.record import Run
from ...triage.findings import Finding
from .. import wording
from .as_json import Json, finding_json
from .as_text import aligned, findings_text
from .output import SCHEMA


def run_json(run: Run, findings: tuple[Finding, ...]) -> Json:
    return {
        "schema": SCHEMA,
        "id": run.id,
        "name": run.name,
        "status": run.status,
        "exit_code": run.exit_code,
        "command": list(run.settings.command),
        "env": {**run.settings.env, **run.added_env},
        "folder": run.settings.folder,
        "log": str(run.log),
        "parent": run.parent,
        "fix_outcome": fix_outcome(run, findings),
        "findings": [finding_json(finding) for finding in findings],
    }


def run_text(run: Run, findings: tuple[Finding, ...]) -> str:
    rows = [f"{run.name} ({run.id}): {run.status} {wording.progress(run)}", f"  log: {run.log}"]
    if run.fix and (outcome := fix_outcome(run, findings)):
        rows.append(f"  {wording.FIX_OUTCOMES[outcome]}: {run.fix.title} (after {run.parent})")
    if findings:
        rows += ["", findings_text(findings)]
    if any(fix.safety != "manual" for finding in findings for fix in finding.fixes):
        rows += ["", f"To apply the fix and start again: trainmedic fix {run.id}"]
    return "\n".join(rows)


def table_text(runs: Sequence[Run]) -> str:
    rows = [("ID", "NAME", "STATUS", "STARTED", "TIME")]
    for run in runs:
        started = time.strftime("%Y-%m-%d %H:%M", time.localtime(run.created))
        taken = "" if run.seconds is None else wording.duration(run.seconds)
        rows.append((run.id, run.name, run.status, started, taken))
    return aligned(rows)
