"""Shows an install's plan at the terminal, asks for approval, and installs it.

Most launches have no packages, so the installer loads on use.
"""

from __future__ import annotations

import sys
from argparse import Namespace
from typing import TYPE_CHECKING

from ...launcher.actions.request import Launch
from ...launcher.settings.requirements import package_in
from ...triage.core.errors import UserError
from ..text import package_wording
from .as_text import aligned
from .output import Output

if TYPE_CHECKING:
    from ...launcher.host.overlays.plan import InstallPlan
    from ...launcher.host.overlays.progress import InstallProgress, OnProgress


def needs_install(request: Launch) -> bool:
    if not request.settings.packages:
        return False
    from ...launcher.actions.install import needed_packages

    return bool(needed_packages(request))


def show_plan(request: Launch, output: Output) -> InstallPlan | None:
    """Prints and returns the plan, if the launch needs an install."""
    if not needs_install(request):
        return None
    from ...launcher.actions.install import install_plan

    output.note(package_wording.PLANNING)
    plan = install_plan(request)
    output.text(package_wording.plan_summary(plan))
    if plan.wheels:
        output.text(aligned([package_wording.PLAN_HEADINGS, *package_wording.plan_rows(plan)], 2))
    if plan.conflicts:
        output.text(package_wording.conflicts(plan))
    if plan.unknown_names:
        output.text(f"To be confirmed by name: {', '.join(plan.unknown_names)}")
    output.text("")
    return plan


def installed(request: Launch, arguments: Namespace, output: Output) -> Launch:
    """Returns the launch with the packages that it needs, if the user approves their install."""
    if not needs_install(request):
        return request
    from ...launcher.actions.install import needed_packages, unconfirmed_names, with_installed
    from ...launcher.host.overlays.pip import Cancelled

    was_removed = "Its overlay is gone, or is another interpreter's. " if _has_lost(request) else ""
    refusal = UserError(
        f"{was_removed}The run needs {', '.join(needed_packages(request))} installed into an "
        "overlay, and nothing was installed. Add --trust."
    )
    if not arguments.trust and not sys.stdin.isatty():  # before the index is asked
        raise refusal
    plan = show_plan(request, output)
    assert plan
    typed: list[str] = getattr(arguments, "install", [])  # only `run` has that flag
    confirmed = [*arguments.allow_package, *map(package_in, typed)]
    if plan.wheels:
        if not arguments.trust and not output.confirms("Install them and start?"):
            raise refusal
        for name in unconfirmed_names(plan, confirmed):
            confirmed.append(output.asks(package_wording.unknown_name(name)))
    try:
        return with_installed(request, plan, confirmed, _progress_printer(output))
    except KeyboardInterrupt:
        output.note(str(Cancelled()))
        raise


def _progress_printer(output: Output) -> OnProgress:
    """Returns a function that prints one line for each stage."""
    printed: set[str] = set()

    def show(progress: InstallProgress) -> None:
        if progress.text not in printed:
            printed.add(progress.text)
            output.note(f"{progress.fraction:4.0%} {progress.text}")

    return show


def _has_lost(request: Launch) -> bool:
    from ...launcher.host.overlays.plan import without_lost_overlays

    return without_lost_overlays(request.settings) != request.settings
