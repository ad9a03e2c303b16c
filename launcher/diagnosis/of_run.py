"""Diagnoses a run from its log and its records."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ...triage.core.errors import UserError
from ...triage.core.findings import Finding, Fix
from ...triage.parsing.log import Log
from ...triage.reading.files import read_file
from ..backends import backend_of
from ..frameworks.resolver import known_options, resolve
from ..host.app_log import logged
from ..runs.record import Run
from ..scripts.unparsed_script import script_of
from ..settings import Settings
from .comparison import changed_since_it_worked
from .of_log import add_followup_fixes, with_facts_of_checkpoints
from .own_signatures import catalogue
from .post_mortem import post_mortem
from .resume_fixes import with_resuming
from .run_conditions import conditions, left_behind
from .this_machine import ThisMachine

if TYPE_CHECKING:
    from ..scripts.patcher import Patcher


def diagnose_run(run: Run) -> tuple[Finding, ...]:
    """Returns the run's findings, with the cause of a failure first."""
    noticed = sorted(conditions(run), key=lambda finding: finding.severity != "error")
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
    return (*_failure(run), *noticed, *left_behind(run), *changed_since_it_worked(run))


def _failure(run: Run) -> tuple[Finding, ...]:
    signatures = catalogue()
    try:
        log = Log(read_file(run.log, signatures, expect_text=False))
    except UserError as error:
        title = "The run's log cannot be read"
        return (Finding("unreadable-log", "incomplete", "error", title, str(error), source="run"),)
    patcher = _patcher(run.settings)
    is_run_as_it_is = patcher and not run.settings.script
    settings = patcher.imported.settings if patcher and is_run_as_it_is else run.settings
    config = resolve(settings)
    machine = ThisMachine(config) if backend_of(settings).is_local else None
    known = replace(known_options(config), own_run=True, machine=machine)
    findings = with_facts_of_checkpoints(post_mortem(run, log, known, signatures), [log], settings)
    findings = add_followup_fixes(findings, config, "options")
    findings = patcher.with_patches(findings) if patcher else findings
    if is_run_as_it_is:
        return tuple(
            replace(item, fixes=tuple(_for_script(fix, run.settings) for fix in item.fixes))
            for item in findings
        )
    return with_resuming(findings, run, config)


def _patcher(settings: Settings) -> Patcher | None:
    """Returns a patcher for the script that the run was imported from, or that it ran as it is."""
    script = script_of(settings.command)
    if not script and not settings.script:
        return None
    from ..scripts.patcher import Patcher, patcher_for  # slow to load

    with logged("import the script of a failed run", UserError):
        if script:
            return Patcher(Path(settings.folder, script[0]), settings.folder, script[1])
    return patcher_for(settings)


def _for_script(fix: Fix, settings: Settings) -> Fix:
    """A script that is run as it is takes variables, but its options are its own."""
    if not fix.changes:
        return replace(fix, command=fix.command and settings.command)
    detail = f"{fix.detail} The script was run as it is, so make this change in it."
    return replace(fix, detail=detail, safety="manual", command=None)
