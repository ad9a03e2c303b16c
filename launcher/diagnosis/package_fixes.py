"""Gives a failed run's findings the installs that its message, project and interpreter call for."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from packaging.requirements import Requirement

from ...triage.core.errors import UserError
from ...triage.core.findings import Finding, Fix
from ...triage.core.package_names import is_known_package, normalized, package_of, package_table
from ..backends import backend_of
from ..checks.install_offers import as_advice, install_fix, vetted
from ..frameworks.fixes import with_before_values
from ..frameworks.resolver import resolve
from ..host.overlays.installed import Installed, allows, installed_for
from ..host.overlays.project import project_requirements
from ..settings import Settings
from ..settings.requirements import (
    NO_OVERLAY_ON_A_CLUSTER,
    is_protected,
    is_requirement,
    package_in,
)
from ..settings.variables import prepended
from .asked_packages import advised_installs, asked_versions, named_as_missing
from .own_modules import folder_with, imports_of, module_meant

_NO_MODULE = re.compile(r"No module named '?([\w.]*\w)")


def with_package_fixes(findings: Sequence[Finding], settings: Settings) -> tuple[Finding, ...]:
    if not backend_of(settings).is_local:
        return tuple(
            replace(item, fixes=_without_installs(item.fixes, NO_OVERLAY_ON_A_CLUSTER))
            for item in findings
        )
    return tuple(map(_PackageFixes(settings).completed, findings))


def _without_installs(fixes: Sequence[Fix], why: str) -> tuple[Fix, ...]:
    return tuple(as_advice(fix, why) if fix.packages else fix for fix in fixes)


def _is_decided(finding: Finding) -> bool:
    """Returns whether the diagnosis of its versions has already said which package to move."""
    return "move" in finding.values or "combination" in finding.values


class _PackageFixes:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def completed(self, finding: Finding) -> Finding:
        is_about_packages = finding.kind == "dependency" and finding.severity == "error"
        message = finding.evidence.text if finding.evidence and is_about_packages else ""
        missing, fixes = _NO_MODULE.search(message), list(finding.fixes)
        if missing and (own := self._own_module_fix(missing[1])):
            fixes = [own, *(fix for fix in fixes if not fix.packages)]
        elif message and not _is_decided(finding) and (installed := self._installed):
            is_absent = missing is not None and (
                "." not in missing[1] or _is_absent(missing[1], installed)
            )
            fixes = self._with_installs(fixes, message, installed, is_absent=is_absent)
            if is_absent:
                fixes = [self._with_other_imports(fix, installed) for fix in fixes]
        fixes = [self._vetted(fix) for fix in fixes]
        if fixes == list(finding.fixes):
            return finding
        return replace(finding, fixes=tuple(sorted(fixes, key=lambda fix: fix.safety == "manual")))

    def _with_installs(
        self, fixes: list[Fix], message: str, installed: Installed, *, is_absent: bool
    ) -> list[Fix]:
        """Adds what the message asks for, and the versions that the project was written for."""
        at = next((at for at, fix in enumerate(fixes) if fix.packages), len(fixes))
        asked = [] if fixes[at:] else _asked_for(message, installed)
        unmet = [] if is_absent else self._unmet_requirements(message, installed)
        offers = [install_fix(asked, "The message asks for it.")] if asked else []
        if unmet and unmet != asked:
            reason = "The project or an installed package asks for other versions than the run has."
            offers.append(install_fix(unmet, reason))
        return [*fixes[:at], *offers, *fixes[at:]]

    def _with_other_imports(self, fix: Fix, installed: Installed) -> Fix:
        """Adds the known packages that the script would miss next, which saves a run for each."""
        script, folder = resolve(self._settings).maybe("script"), self._settings.folder
        is_only_install = fix.packages and not (fix.changes or fix.env)
        if not script or not is_only_install or not all(map(is_requirement, fix.packages)):
            return fix
        absent = (
            package_of(module)
            for module in imports_of(Path(folder, script))
            if _is_absent(module, installed)
            and not folder_with(module.partition(".")[0], folder, is_published=False)
        )
        others = [
            name
            for name in dict.fromkeys(filter(is_known_package, absent))
            if normalized(name) not in map(package_in, fix.packages)
            and vetted(install_fix([name]), self._settings).packages
        ]
        if not others:
            return fix
        reason = f"`{script}` also imports {', '.join(others)}, which the interpreter lacks too."
        return install_fix([*fix.packages, *others], reason)

    def _vetted(self, fix: Fix) -> Fix:
        """Also turns into advice an install of versions that the run had already."""
        offered = vetted(fix, self._settings)
        if offered.packages and not (fix.changes or fix.env) and (installed := self._installed):
            needs = list(installed.needs(offered.packages))
            if all(
                need.specifier and not need.extras and _is_met(need, installed) for need in needs
            ):
                return as_advice(fix, f"The run already had {', '.join(offered.packages)}.")
        return offered

    def _own_module_fix(self, module: str) -> Fix | None:
        """Returns the fix for a module that must not be installed from the package index."""
        folder, package = self._settings.folder, package_of(module)
        is_published = is_known_package(package) or normalized(package) in self._stated
        if place := folder_with(module, folder, is_published=is_published):
            before = self._settings.env.get("PYTHONPATH", os.environ.get("PYTHONPATH"))
            detail = f"`{module}` is part of the project, and Python does not look in `{place}`."
            if str(place) in (before or "").split(os.pathsep):
                return Fix("Find what hides the project's module", detail, "manual")
            env = {"PYTHONPATH": prepended([str(place)], before)}
            return self._applicable(Fix("Add its folder to PYTHONPATH", detail, "safe", env=env))
        modules = self._installed.modules if self._installed else ()
        if is_published or not (meant := module_meant(module, folder, modules)):
            return None
        title = f"Correct {module} to {meant}"
        if resolve(self._settings).maybe("script") == module:
            detail = f"The command names `{module}`, which looks like a misspelling."
            return self._applicable(Fix(title, detail, "changes-training", {"script": meant}))
        detail = (
            f"`{module}` looks like a misspelling, and a package of that name could be anyone's. "
            "Correct it where the traceback shows it."
        )
        return Fix(title, detail, "manual")

    def _applicable(self, fix: Fix) -> Fix:
        return with_before_values(fix, resolve(self._settings))

    def _unmet_requirements(self, message: str, installed: Installed) -> list[str]:
        """Returns those for the packages in the message, or else for the usual suspects."""
        words = {normalized(package_of(word)) for word in re.findall(r"\w+", message)}
        unmet: dict[str, str] = {}
        for need in self._requirements(installed):
            name, text = normalized(need.name), f"{need.name}{need.specifier}"
            is_other_version = installed.version_of(name) and not _is_met(need, installed)
            if is_other_version and is_requirement(text) and not is_protected(name):
                unmet.setdefault(name, text)
        named = words & installed.distributions.keys()
        suspects = named or package_table().often_mismatched
        return [text for name, text in unmet.items() if name in suspects]

    def _requirements(self, installed: Installed) -> Iterator[Requirement]:
        yield from installed.needs(str(items[0]) for items in self._stated.values())
        for distribution in installed.distributions.values():
            yield from installed.needs(
                text for text in distribution.requires if "extra" not in text
            )

    @cached_property
    def _stated(self) -> dict[str, list[Requirement]]:
        return project_requirements(self._settings.folder)

    @cached_property
    def _installed(self) -> Installed | None:
        with suppress(UserError):  # a failed probe is logged, and an uncertain interpreter is told
            return installed_for(self._settings)
        return None


def _asked_for(message: str, installed: Installed) -> list[str]:
    """Returns what the message asks for and the run lacks. A stated version counts most."""

    def lacking(texts: list[str]) -> list[str]:
        return [
            text
            for text in texts
            for need in installed.needs([text])
            if not _is_met(need, installed)
        ]

    versions = [
        text
        for text in lacking(asked_versions(message))
        if installed.version_of(name := Requirement(text).name) or is_known_package(name)
    ]
    commands = advised_installs(message)
    unmet = next((texts for texts in map(lacking, commands) if texts), list[str]())
    if versions:
        names = {normalized(Requirement(text).name) for text in versions}
        return versions + [
            text for text in unmet if normalized(Requirement(text).name) not in names
        ]
    # Where all that a command names is there, it adds an extra or upgrades.
    return unmet or lacking(named_as_missing(message))[:1] or next(iter(commands), list[str]())


def _is_absent(module: str, installed: Installed) -> bool:
    """Returns whether its package is missing. Another may provide it, as with `cv2`."""
    is_provided = module.partition(".")[0] in installed.modules  # no namespace package is listed
    package = package_of(module)
    return is_known_package(package) and not is_provided and not installed.version_of(package)


def _is_met(need: Requirement, installed: Installed) -> bool:
    version = installed.version_of(need.name)
    return version is not None and allows(need, version)
