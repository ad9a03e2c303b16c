"""Checks whether the program can start, and whether its packages are there in versions that fit."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from ...triage.core.errors import UserError
from ...triage.core.findings import Finding, Fix
from ...triage.core.package_names import is_known_package, normalized, package_of
from ..frameworks.base import Framework
from ..host.environment import require_startable
from ..host.probes import packages
from ..host.small_files import exists
from ..options.config import Config
from ..options.rules import finding, manual_fix
from ..settings import UNKNOWN_START, Settings, container_of
from ..settings.requirements import is_requirement, package_in
from .combination_rules import combination_findings
from .interpreter import why_uncertain
from .version_rules import version_findings

CANNOT_START = "cannot-start"


def software_findings(
    framework: Framework, config: Config, *, with_versions: bool
) -> Iterator[Finding]:
    settings, modules = config.settings, framework.modules(config)
    if UNKNOWN_START in "".join(settings.command[:1]) + settings.folder:
        return
    pending = pending_packages(settings)
    if pending:
        title = f"The launch will first install {', '.join(pending.values())}"
        explanation = "You see the plan before that, and your environment does not change."
        yield finding(config, "pending-install", "dependency", title, explanation, severity="info")
    try:
        require_startable(settings)
    except UserError as error:
        absent = _absent_program(settings, modules)
        if not absent or normalized(package_of(absent)) not in pending:
            fixes = _installing([absent], settings) if absent else []
            title = "The run cannot start"
            yield finding(config, CANNOT_START, "access", title, str(error), fixes=fixes)
        return
    program = Path(settings.command[0]).name
    is_wrapped = container_of(settings.command) or program in {
        "uv",
        "ray",
        "conda",
        "srun",
        "docker",
    }
    if not modules or not settings.python or is_wrapped:
        return
    try:
        found = packages(settings, modules)
    except UserError as error:
        title = "The interpreter's packages could not be checked"
        yield finding(
            config, "unchecked-modules", "dependency", title, str(error), severity="warning"
        )
        return
    if missing := [
        name
        for name in modules
        if name not in found.folders
        and not exists(config.path(name) / "__init__.py")
        and normalized(package_of(name)) not in pending
    ]:
        title = f"The interpreter has no {' and no '.join(missing)}"
        explanation = (
            f"`{settings.python}` cannot import it when started in `{Path(settings.folder)}`."
        )
        if doubt := why_uncertain(settings):
            explanation += f" {doubt}"
        fixes = [manual_fix("Use an environment that has it", framework.spec.install_advice)]
        yield finding(
            config,
            "missing-module",
            "dependency",
            title,
            explanation,
            fixes=[*_installing(missing, settings), *fixes],
            severity="warning" if doubt else "error",
        )
    elif with_versions:
        yield from version_findings(config, found, pending)
        settled = {name: text for name, text in found.versions.items() if name not in pending}
        yield from combination_findings(config, settled)


def pending_packages(settings: Settings) -> dict[str, str]:
    """Returns the requirements that are not installed yet, by their packages' names."""
    if not settings.packages:
        return {}
    from ..host.overlays.plan import unmet_requirements  # slow to load

    unmet = filter(is_requirement, unmet_requirements(settings))  # the launch refuses any other
    return {package_in(text): text for text in unmet}


def _absent_program(settings: Settings, modules: Collection[str]) -> str | None:
    """Returns the program, such as `trl`, if the interpreter lacks the module of that name."""
    if settings.command and (program := settings.command[0]) in modules:
        with suppress(UserError):
            return None if program in packages(settings, modules).folders else program
    return None


def _installing(modules: list[str], settings: Settings) -> list[Fix]:
    """Returns a fix that installs them all, if an overlay can."""
    names = list(map(package_of, modules))
    # Ray needs extras that its module does not name.
    if "ray" in names or not all(map(is_known_package, names)):
        return []
    from .install_offers import install_fix, vetted  # slow to load

    fix = vetted(install_fix(names), settings)
    return [fix] if fix.packages else []
