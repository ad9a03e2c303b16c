"""What would fail, said before the launch."""

from dataclasses import replace
from pathlib import Path

from ..triage.errors import UserError
from ..triage.findings import Finding, Fix
from .adapter import Framework
from .checkpoints.resuming import check_resuming
from .environment import require_startable
from .fixes import completed
from .frameworks import framework_of
from .gpus import find_cards
from .probes import ProbeFailed, packages
from .settings import Settings

CANNOT_START = "cannot-start"


def check(settings: Settings, *, machine: bool = True) -> tuple[Finding, ...]:
    """Errors first. With `machine`, this starts processes and calls the driver, so it is slow."""
    framework = framework_of(settings.command)
    findings = list(completed(framework.findings(settings.command), settings))
    if machine:
        try:
            require_startable(settings)
            findings += _modules_are_installed(framework, settings)
        except UserError as error:
            title = "The run cannot start"
            findings.insert(0, Finding(CANNOT_START, "access", "error", title, str(error)))
        findings += _gpus_exist(settings)
        findings += completed(check_resuming(settings), settings)
    return tuple(sorted(findings, key=lambda finding: finding.severity != "error"))


def missing_software(settings: Settings) -> tuple[Finding, ...]:
    """As warnings, for settings that are checked here and may be meant for another machine."""
    try:
        require_startable(settings)
        findings = _modules_are_installed(framework_of(settings.command), settings)
    except UserError as error:
        title = "The run could not start on this machine"
        return (Finding(CANNOT_START, "access", "warning", title, str(error)),)
    return tuple(replace(finding, severity="warning") for finding in findings)


def _modules_are_installed(framework: Framework, settings: Settings) -> list[Finding]:
    python = settings.python
    if not framework.modules or python != settings.command[0]:
        return []
    try:
        found = packages(settings, framework.modules).folders
    except ProbeFailed as error:
        title = "The interpreter's packages could not be checked"
        return [Finding("unchecked-modules", "dependency", "warning", title, str(error))]
    missing = [name for name in framework.modules if name not in found]
    if not missing:
        return []
    title = f"The interpreter has no {' and no '.join(missing)}"
    fix = Fix("Use an environment that has it", framework.install_advice, "manual")
    explanation = f"`{python}` cannot import it when started in `{Path(settings.folder)}`."
    return [Finding("missing-module", "dependency", "error", title, explanation, fixes=(fix,))]


def _gpus_exist(settings: Settings) -> list[Finding]:
    if not settings.gpus:
        return []
    cards, why_none = find_cards()
    if why_none:
        title = "The chosen GPUs could not be checked"
        return [Finding("unchecked-gpus", "resources", "warning", title, why_none)]
    present = [card.index for card in cards]
    absent = [index for index in settings.gpus if index not in present]
    if not absent:
        return []
    title = f"There is no GPU {absent[0]}"
    explanation = f"This machine has {', '.join(map(str, present))}."
    return [Finding("missing-gpu", "resources", "error", title, explanation)]
