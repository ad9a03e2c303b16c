"""Diagnoses a run from its log and its records."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from ...triage.core.errors import UserError
from ...triage.core.findings import Finding, Fix
from ...triage.parsing.log import Log
from ...triage.reading.files import read_file
from ..backends import backend_of
from ..frameworks.resolver import known_options, resolve
from ..monitoring.handed_off import was_handed_off
from ..monitoring.saved_steps import last_good_checkpoint
from ..options.config import Config
from ..runs.log_secrets import learn_secrets
from ..runs.origin import origin
from ..runs.record import Run
from .comparison import changed_since_it_worked
from .crash_values import recorded_crashes, with_crash_values
from .further_fixes import add_followup_fixes, applicable_first, with_further_fixes
from .of_log import with_facts_of_checkpoints
from .own_signatures import catalogue
from .post_mortem import post_mortem
from .resume_fixes import with_asked_resumes, with_resuming
from .run_conditions import STOPPED_FOR_STALL, conditions, left_behind
from .script_runs import as_its_trainer, for_its_script, patcher_of
from .setup_jobs import with_job_findings
from .this_machine import ThisMachine
from .versions import with_version_facts

if TYPE_CHECKING:
    from ..scripts.patcher import Patcher


def diagnose_run(run: Run) -> tuple[Finding, ...]:
    """Returns the run's findings, with the cause of a failure first."""
    findings = _findings(run)
    learn_secrets(run.log)  # so that whatever shows or stores these findings can mask them
    if run.settings.pre_command:
        findings = with_job_findings(run, findings)
    if run.settings.companions:
        from .of_companions import with_companion_findings  # slow to load

        findings = with_companion_findings(run, findings)
    if not run.settings.overlays:
        return findings
    from .overlay_note import overlay_note  # slow to load

    return (*findings, overlay_note(run))


def _findings(run: Run) -> tuple[Finding, ...]:
    noticed = sorted(conditions(run), key=lambda finding: finding.severity != "error")
    if run.status == "stopped" and any(item.id == STOPPED_FOR_STALL for item in noticed):
        noticed.sort(key=lambda finding: finding.id != STOPPED_FOR_STALL)
        return (*_stopped_for_stall(run, noticed), *left_behind(run))
    if was_handed_off(run):
        from .handed_off import handed_off_finding  # slow to load

        return (handed_off_finding(run), *noticed, *left_behind(run))
    if run.status not in {"failed", "lost"}:
        return (*noticed, *left_behind(run))
    if run.state.is_queued:
        explanation = (
            "The machine restarted, or its supervisor was killed and took its secrets along. "
            "Resume queues it again."
        )
        never = Finding(
            "never-started",
            "interrupted",
            "warning",
            "The run was lost while it was queued",
            explanation,
            source="run",
        )
        return (*([never] if run.status == "lost" else []), *noticed)
    failure = _failure(run)
    noticed = [item for item in noticed if item.id != failure[0].id]
    return (*failure, *noticed, *left_behind(run), *changed_since_it_worked(run))


def _failure(run: Run) -> tuple[Finding, ...]:
    from .source import SourceContext, SourceFiles, with_raising_source  # slow to load

    signatures = catalogue()
    try:
        log = Log(read_file(run.log, signatures, expect_text=False))
    except UserError as error:
        title = "The run's log cannot be read"
        return (Finding("unreadable-log", "incomplete", "error", title, str(error), source="run"),)
    patcher = patcher_of(run.settings)
    trainer = as_its_trainer(run, patcher)
    config = resolve(trainer.settings)
    machine = ThisMachine(config) if backend_of(run.settings).is_local else None
    known = replace(
        known_options(config),
        own_run=True,
        machine=machine,
        versions=origin(run).versions,
        crashes=recorded_crashes(run),
    )
    findings = post_mortem(run, log, known, signatures)
    findings = with_crash_values(findings, log, known.crashes)
    findings = with_version_facts(findings, [log], known.versions, trainer.settings)
    findings = with_facts_of_checkpoints(findings, [log], trainer.settings)
    context = SourceContext(SourceFiles.of_run(config), config)
    findings = with_raising_source(findings, [log], context)
    findings = with_further_fixes(findings, run.settings, [log], config, context)
    return _completed(findings, run, patcher, config)


def _completed(
    findings: tuple[Finding, ...], run: Run, patcher: Patcher | None, config: Config
) -> tuple[Finding, ...]:
    """Makes each fix ready to launch, with its follow-up changes, its resume and its patch."""
    trainer = as_its_trainer(run, patcher)
    findings = with_asked_resumes(findings, trainer, config)
    is_local = backend_of(run.settings).is_local
    findings = add_followup_fixes(findings, config, "files" if is_local else "options")
    findings = patcher.with_patches(findings) if patcher else findings
    findings = with_resuming(findings, trainer, config)
    return applicable_first(for_its_script(findings, run.settings, patcher))


def _stopped_for_stall(run: Run, noticed: list[Finding]) -> tuple[Finding, ...]:
    patcher = patcher_of(run.settings)
    config = resolve(as_its_trainer(run, patcher).settings)
    return _completed(tuple(noticed), run, patcher, config)


def with_resume_before_nan(finding: Finding, run: Run) -> Finding:
    """Offers an ended run's last good checkpoint, where it has one and can be told to load it."""
    patcher = patcher_of(run.settings)
    trainer = as_its_trainer(run, patcher)
    if not last_good_checkpoint(trainer):
        return finding
    detail = "This goes back to before the NaN, which may come again with the same settings."
    offered = replace(finding, fixes=(Fix("Resume", detail, "safe", resume="newest"),))
    (completed,) = _completed((offered,), run, patcher, resolve(trainer.settings))
    fixes = [fix for fix in completed.fixes if fix.changes]
    return replace(finding, fixes=(*fixes, *finding.fixes))
