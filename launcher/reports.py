"""Diagnoses a log or a run, with fixes in terms of its framework's options."""

import signal
from dataclasses import dataclass, replace
from typing import Literal

from ..triage.diagnosis import diagnose
from ..triage.errors import UserError
from ..triage.findings import EVIDENCE_LIMIT, Evidence, Finding, Fix, has_error
from ..triage.log import Log
from ..triage.setup import Setup
from ..triage.source import Excerpt, read_file
from .adapter import working_folder
from .fixes import completed
from .frameworks import framework_of, frameworks
from .runs.record import Run
from .settings import Settings

FixOutcome = Literal["pending", "worked", "same-failure", "other-failure", "undecided"]


@dataclass(frozen=True)
class Report:
    findings: tuple[Finding, ...]
    settings: Settings | None = None  # as checked, or as recovered from the log


def diagnose_log(excerpt: Excerpt) -> Report:
    log = Log(excerpt)
    for framework in frameworks().values():
        if recovered := framework.recover(log):
            findings = diagnose([log], framework.setup(recovered.command))
            if not recovered.command:
                return Report(findings)
            settings = Settings(recovered.command, working_folder())
            return Report(completed(findings, settings), settings)
    return Report(diagnose([log], Setup()))


def diagnose_run(run: Run) -> tuple[Finding, ...]:
    if run.status not in {"failed", "lost"}:
        return ()
    try:
        log = Log(read_file(run.log, expect_text=False))
    except UserError as error:
        title = "The run's log cannot be read"
        return (Finding("unreadable-log", "incomplete", "error", title, str(error)),)
    command = run.settings.command
    setup = replace(framework_of(command).setup(command), env=run.settings.env, own_run=True)
    findings = completed(diagnose([log], setup), run.settings)
    return findings if has_error(findings) else (_silent_ending(run, log), *findings)


def fix_outcome(run: Run, findings: tuple[Finding, ...]) -> FixOutcome | None:
    """For a run that a fix started: what became of the failure that it was meant to mend."""
    if run.fix is None:
        return None
    if run.status == "failed":
        is_same = any(finding.title == run.fix.failure for finding in findings)
        return "same-failure" if is_same else "other-failure"
    outcomes: dict[str, FixOutcome] = {"running": "pending", "succeeded": "worked"}
    return outcomes.get(run.status, "undecided")


def _silent_ending(run: Run, log: Log) -> Finding:
    last = next((line for line in reversed(log.lines) if line.text.strip()), None)
    evidence = last and Evidence(last.number, last.text.strip()[:EVIDENCE_LIMIT], last.worker)
    code = run.exit_code
    if code is None:
        title = "The run's ending was not recorded"
        explanation = (
            "Its supervisor was killed or the machine restarted, and no process of the run is "
            "left. The log shows no error."
        )
        return Finding("lost", "interrupted", "warning", title, explanation, evidence)
    if code > 0:
        title = f"The run exited with status {code}"
        explanation = "Its log has no traceback or known error. " + (
            "The last line that it printed is below." if last else "It printed nothing."
        )
        return Finding("exit-status", "unknown", "error", title, explanation, evidence)
    name = next((item.name for item in signal.Signals if item == -code), f"signal {-code}")
    title = f"The run was ended by {name}"
    if -code in {signal.SIGKILL, signal.SIGTERM, signal.SIGHUP, signal.SIGINT}:
        explanation = "The signal did not come from Trainmedic, and the log shows no error."
        detail = "`dmesg -T` shows whether the kernel killed it for lack of memory."
        fixes = (Fix("Find who sent it", detail, "manual"),) if name == "SIGKILL" else ()
        return Finding("signal", "interrupted", "error", title, explanation, evidence, fixes)
    fix = Fix(
        "Run it again with Python's fault handler",
        "The crash will come again, but with a traceback that shows where.",
        "manual" if "PYTHONFAULTHANDLER" in run.settings.env else "safe",
        env={"PYTHONFAULTHANDLER": "1"},
    )
    explanation = "That is a crash in native code, and the log does not say where."
    crash = Finding("native-crash", "unknown", "error", title, explanation, evidence, (fix,))
    return completed([crash], run.settings)[0]
