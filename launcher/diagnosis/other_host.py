"""Says that a live run belongs to another host, and when that host last wrote to its folder."""

import time

from ...triage.core.findings import Finding, Fix
from ..host.storage import modified
from ..runs.record import Run
from ..runs.samples import SAMPLES_FILE

_SILENT_SECONDS = 300  # a supervisor writes each second, but clocks and caches differ


def other_host_findings(run: Run) -> list[Finding]:
    if run.is_here or not run.is_live:
        return []
    written = max(modified(run.log), modified(run.folder / SAMPLES_FILE)) / 1e9
    if run.status == "queued" or time.time() - written < _SILENT_SECONDS:
        explanation = "That host looks after it. From here, you can read it and stop it."
        title = f"It is {run.status} on {run.host_name}"
        return [Finding("other-host", "config", "info", title, explanation)]
    since = time.strftime("%Y-%m-%d %H:%M", time.localtime(written))
    title = f"Nothing has come from {run.host_name} since {since}"
    explanation = "The run may be over. `trainmedic list` on that host finds out."
    detail = f"If that host is gone, run `trainmedic stop {run.id} --host-is-gone`."
    fix = Fix("Record it as lost", detail, "manual")
    return [Finding("silent-host", "interrupted", "warning", title, explanation, fixes=(fix,))]
