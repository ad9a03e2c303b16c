"""Diagnoses a log or a run, with fixes in terms of its framework's options."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ..triage.diagnosis import diagnose
from ..triage.errors import UserError
from ..triage.findings import Finding, Fix
from ..triage.log import Log
from ..triage.setup import Setup
from ..triage.source import Excerpt, read_file
from .adapter import working_folder
from .frameworks import framework_of, frameworks
from .own_signatures import catalogue
from .settings import Settings

if TYPE_CHECKING:
    from .checking.judge import Scope
    from .runs.record import Run
    from .scripts.patching import Patcher

FixOutcome = Literal["pending", "worked", "same-failure", "other-failure", "undecided"]


@dataclass(frozen=True)
class Report:
    findings: tuple[Finding, ...]
    settings: Settings | None = None  # as checked, or as recovered from the log


def diagnose_log(*excerpts: Excerpt) -> Report:
    """Several excerpts are the logs of one job's processes."""
    logs = [Log(excerpt) for excerpt in excerpts]
    for log, framework in product(logs, frameworks().values()):
        if recovered := framework.recover(log):
            findings = _diagnosed(logs, framework.setup(recovered.command))
            if not recovered.command:
                return Report(findings)
            settings = Settings(recovered.command, working_folder())
            return Report(_completed(findings, settings, "command"), settings)
    return Report(_diagnosed(logs, Setup()))


def _diagnosed(logs: list[Log], setup: Setup) -> tuple[Finding, ...]:
    return _with_checkpoint_facts(diagnose(logs, setup, catalogue()), logs)


def _with_checkpoint_facts(
    findings: tuple[Finding, ...], logs: list[Log], own_run: Settings | None = None
) -> tuple[Finding, ...]:
    if all(finding.kind != "unsafe-pickle" for finding in findings):
        return findings
    from .checkpoints.refusals import with_checkpoint_facts  # slow to load, and seldom needed

    return with_checkpoint_facts(findings, logs, own_run)


def diagnose_run(run: Run) -> tuple[Finding, ...]:
    if run.status not in {"failed", "lost"}:
        return ()
    from .post_mortem import post_mortem  # a paste must not wait for this to load

    known = catalogue()
    try:
        log = Log(read_file(run.log, known, expect_text=False))
    except UserError as error:
        title = "The run's log cannot be read"
        return (Finding("unreadable-log", "incomplete", "error", title, str(error)),)
    patcher = _patcher(run.settings)
    is_whole_script = patcher and not run.settings.script
    settings = patcher.imported.settings if patcher and is_whole_script else run.settings
    command = settings.command
    setup = replace(framework_of(command).setup(command), env=settings.env, own_run=True)
    findings = _with_checkpoint_facts(post_mortem(run, log, setup, known), [log], settings)
    findings = _completed(findings, settings, "options")
    findings = patcher.with_patches(findings) if patcher else findings
    if is_whole_script:
        return tuple(
            replace(item, fixes=tuple(_for_script(fix, run.settings) for fix in item.fixes))
            for item in findings
        )
    return findings


def _completed(
    findings: tuple[Finding, ...], settings: Settings, scope: Scope
) -> tuple[Finding, ...]:
    if all(fix.safety == "manual" for finding in findings for fix in finding.fixes):
        return findings
    from .checking.judge import Judge  # slow to load
    from .checking.mending import after_a_failure

    return after_a_failure(findings, settings, Judge(scope))


def _patcher(settings: Settings) -> Patcher | None:
    """For the script that the run was imported from, or that it ran as it is."""
    from .scripts.as_it_is import script_of

    script = script_of(settings.command)
    if not script and not settings.script:
        return None
    from .scripts.patching import Patcher, patcher_for  # slow to load

    with suppress(UserError):
        if script:
            return Patcher(Path(settings.folder, script[0]), settings.folder, script[1])
    return patcher_for(settings)


def _for_script(fix: Fix, settings: Settings) -> Fix:
    """A script that is run as it is takes variables, but its options are its own."""
    if not fix.changes:
        return replace(fix, command=fix.command and settings.command)
    detail = f"{fix.detail} The script was run as it is, so make this change in it."
    return replace(fix, detail=detail, safety="manual", command=None)


def fix_outcome(run: Run, findings: tuple[Finding, ...]) -> FixOutcome | None:
    """For a run that a fix started: what became of the failure that it was meant to mend."""
    if run.fix is None:
        return None
    if run.status == "failed":
        is_same = any(finding.title == run.fix.failure for finding in findings)
        return "same-failure" if is_same else "other-failure"
    outcomes: dict[str, FixOutcome] = {"running": "pending", "succeeded": "worked"}
    return outcomes.get(run.status, "undecided")
