"""Everything that there is to say about a run."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ...triage.errors import UserError
from ...triage.findings import Finding, Fix
from ...triage.log import Log
from ...triage.source import read_file
from ..frameworks import framework_of
from ..metrics.progress import latest_step
from ..own_signatures import catalogue
from ..post_mortem import post_mortem
from ..reports import completed, with_facts_of_checkpoints
from ..scripts.as_it_is import script_of
from ..settings import Settings
from .conditions import conditions, left_behind
from .history import changed_since_it_worked
from .record import Run
from .resuming import with_resuming

if TYPE_CHECKING:
    from ..scripts.patching import Patcher


def diagnose_run(run: Run) -> tuple[Finding, ...]:
    """The cause of a failure comes first."""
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
        )
        return (*([never] if run.status == "lost" else []), *noticed)
    return (*_failure(run), *noticed, *left_behind(run), *changed_since_it_worked(run))


def _failure(run: Run) -> tuple[Finding, ...]:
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
    findings = with_facts_of_checkpoints(post_mortem(run, log, setup, known), [log], settings)
    findings = completed(findings, settings, "options")
    findings = patcher.with_patches(findings) if patcher else findings
    if is_whole_script:
        return tuple(
            replace(item, fixes=tuple(_for_script(fix, run.settings) for fix in item.fixes))
            for item in findings
        )
    return with_resuming(findings, run, latest_step(run))


def _patcher(settings: Settings) -> Patcher | None:
    """For the script that the run was imported from, or that it ran as it is."""
    script = script_of(settings.command)
    if not script and not settings.script:
        return None
    from ..scripts.patching import Patcher, patcher_for  # slow to load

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
