"""Plans and installs the packages that a launch needs. Nothing is installed without approval."""

from collections.abc import Iterable
from dataclasses import replace

from ...triage.core.errors import UserError
from ...triage.core.package_names import normalized
from ..host.overlays.install import install
from ..host.overlays.pip import IsWanted
from ..host.overlays.plan import (
    InstallPlan,
    plan_install,
    unmet_requirements,
    without_lost_overlays,
)
from ..host.overlays.progress import OnProgress
from .request import Launch, PackagesNeeded, is_local


def needed_packages(request: Launch) -> tuple[str, ...]:
    """Returns the requirements that must be installed before the launch."""
    return unmet_requirements(request.settings) if is_local(request.settings) else ()


def require_installed(request: Launch) -> None:
    """Raises PackagesNeeded unless the run's overlays are there and meet its requirements."""
    if needed := needed_packages(request):
        raise PackagesNeeded(request, needed)
    if without_lost_overlays(request.settings) != request.settings:
        raise UserError("The settings name an overlay that is gone, and not what it held.")


def install_plan(request: Launch, is_wanted: IsWanted = lambda: True) -> InstallPlan:
    return plan_install(request.settings, is_wanted, must_install=request.must_install)


def unconfirmed_names(plan: InstallPlan, confirmed: Iterable[str]) -> list[str]:
    given = {normalized(name.strip()) for name in confirmed}
    return [name for name in plan.unknown_names if name not in given]


def with_installed(
    request: Launch,
    plan: InstallPlan,
    confirmed: Iterable[str],
    on_progress: OnProgress,
    is_wanted: IsWanted = lambda: True,
) -> Launch:
    """Installs an approved plan, and returns the launch that uses it."""
    if names := unconfirmed_names(plan, confirmed):
        flags = " ".join(f"--allow-package {name}" for name in names)
        raise UserError(
            f"Nothing was installed. Neither Trainmedic nor the project's requirements name "
            f"{', '.join(names)}, and anyone can publish a package under a free name. If it is "
            f"the one that you want, add {flags}."
        )
    return replace(request, settings=install(plan, is_wanted, on_progress), must_install=False)
