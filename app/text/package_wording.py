"""Words install plans and overlays for the window and the command line."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from ...triage.core.numbers import count, size

if TYPE_CHECKING:
    from ...launcher.actions.overlays import ListedOverlay
    from ...launcher.host.overlays.plan import InstallPlan

PLAN_HEADINGS = ("Package", "Now", "For this run", "Download")
OVERLAY_HEADINGS = ("Packages", "Id", "Size", "Installed", "Used by")
PLANNING = "Asking the package index for a plan…"
NO_OVERLAYS = "There are no overlays. A fix that installs a package makes one."


def plan_summary(plan: InstallPlan) -> str:
    if not plan.wheels:
        return f"{plan.python} has {', '.join(plan.requirements)} by now, so no overlay is needed."
    known = sum(wheel.size or 0 for wheel in plan.wheels)
    download = size(known)
    if plan.size is None:
        download = f"at least {download}" if known else "of a size that the index does not give"
    return (
        f"{count(len(plan.wheels), 'package')} will go into an overlay that only this run and its "
        f"children see. The download is {download}. The environment of {plan.python} does not "
        "change."
    )


def plan_rows(plan: InstallPlan) -> list[tuple[str, ...]]:
    return [
        (
            wheel.name,
            wheel.replaces or "not installed",
            wheel.version,
            "unknown" if wheel.size is None else size(wheel.size),
        )
        for wheel in plan.wheels
    ]


def conflicts(plan: InstallPlan) -> str:
    return f"Not every installed package accepts these versions. {' '.join(plan.conflicts)}"


def unknown_name(name: str) -> str:
    return (
        f"Neither Trainmedic nor the project's requirements name {name}, and anyone can publish a "
        "package under a free name. If it is the one that you want, type its name:"
    )


def overlay_row(listed: ListedOverlay) -> tuple[str, ...]:
    live = [f"{run.name} ({run.status})" for run in listed.runs if run.is_live]
    users = ", ".join(live) or count(len(listed.runs), "ended run")
    if not (overlay := listed.overlay):
        return (listed.problem or "", listed.folder.name, "", "", users)
    day = time.strftime("%Y-%m-%d %H:%M", time.localtime(overlay.created))
    return (", ".join(overlay.requirements), listed.folder.name, size(overlay.size), day, users)
