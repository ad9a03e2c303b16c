"""Finds the trainer inside a run's shell script, and takes fixes back to that script."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ...triage.core.errors import UserError
from ...triage.core.findings import Finding
from ..frameworks.resolver import resolve
from ..host.app_log import logged
from ..outputs.checkpoints import output_folder
from ..runs.record import Run
from ..scripts.unparsed_script import script_of
from ..settings import Settings

if TYPE_CHECKING:
    from ..scripts.patcher import Patcher


def patcher_of(settings: Settings) -> Patcher | None:
    """Returns a patcher for the script that the run was imported from, or that it ran as it is."""
    script = script_of(settings.command)
    if not script and not settings.script:
        return None
    from ..scripts.patcher import Patcher, patcher_for  # slow to load

    with logged("import the script of a failed run", UserError):
        if script:
            return Patcher(Path(settings.folder, script[0]), settings.folder, script[1])
    return patcher_for(settings)


def as_its_trainer(run: Run, patcher: Patcher | None) -> Run:
    """Returns the run as if it had started the command inside the script that it ran as it is."""
    if not patcher or run.settings.script:
        return run
    own, inner = run.settings, patcher.imported.settings
    settings = replace(
        own, command=inner.command, folder=inner.folder, env={**own.env, **inner.env}
    )
    # The script may have activated another environment, which only running it would show.
    if patcher.imported.sourced and not own.interpreter:
        settings = replace(settings, trusted="none")
    output = output_folder(resolve(settings, "files"))
    return replace(run, settings=settings, output=output and str(output))


def for_its_script(
    findings: tuple[Finding, ...], settings: Settings, patcher: Patcher | None
) -> tuple[Finding, ...]:
    """Makes each fix one for the script, where the settings run that as it is."""
    if not patcher or settings.script:
        return findings
    from ..scripts.passed_on import for_script  # slow to load

    return tuple(
        replace(item, fixes=tuple(for_script(fix, settings, patcher) for fix in item.fixes))
        for item in findings
    )
