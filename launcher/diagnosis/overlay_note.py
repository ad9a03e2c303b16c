"""Tells the user what a run's overlay holds, and how to make that permanent."""

from contextlib import suppress
from pathlib import Path

from ...triage.core.errors import UserError
from ...triage.core.findings import Finding
from ..host.overlays.install import permanent_command
from ..host.overlays.store import Overlay
from ..runs.record import Run


def overlay_note(run: Run) -> Finding:
    packages = run.settings.packages
    with suppress(UserError):
        newest, *_ = [Overlay.load(Path(folder)) for folder in run.settings.overlays]
        title = f"This run has {', '.join(packages)} from an overlay"
        explanation = "Your environment is unchanged."
        if run.status != "failed":  # what did not help should not be made permanent
            command = permanent_command(newest.python, packages)
            explanation += f" To make the install permanent, run:\n\n```\n{command}\n```"
        return Finding("overlay", "dependency", "info", title, explanation, source="run")
    title = "This run's overlay is gone"
    explanation = f"A fix, a resume or a clone offers to install `{' '.join(packages)}` again."
    return Finding("overlay-gone", "dependency", "info", title, explanation, source="run")
