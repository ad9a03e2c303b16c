"""Checks whether the program can start, and whether its packages are there in versions that fit."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from ...triage.core.errors import UserError
from ...triage.core.findings import Finding, Fix
from ...triage.core.package_names import is_known_package, normalized, package_of
from ..frameworks.base import Framework
from ..host.environment import require_startable
from ..host.probes import Packages, packages
from ..host.small_files import exists
from ..options.config import Config
from ..options.rules import finding, manual_fix
from ..settings import UNKNOWN_START, Settings, container_of
from ..settings.requirements import is_requirement, package_in

CANNOT_START = "cannot-start"

_PIN = re.compile(r"""([\w.-]+)(?:\[.*\])? ?([<>=!~][^;]*?)(?: ?; extra == ["'](.*)["'])?""")


def software_findings(
    framework: Framework, config: Config, *, with_versions: bool
) -> Iterator[Finding]:
    settings, modules = config.settings, framework.modules(config)
    if UNKNOWN_START in "".join(settings.command[:1]) + settings.folder:
        return
    pending = _pending(settings)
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
        is_certain = settings.trusted == "all" and not settings.pre_command.strip()
        if not is_certain:
            explanation += (
                " The script's own environment or the set-up snippet may bring it; no check runs "
                "those."
            )
        fixes = [manual_fix("Use an environment that has it", framework.spec.install_advice)]
        yield finding(
            config,
            "missing-module",
            "dependency",
            title,
            explanation,
            fixes=[*_installing(missing, settings), *fixes],
            severity="error" if is_certain else "warning",
        )
    elif with_versions:
        yield from _pins(framework, config, found, pending)


def _pending(settings: Settings) -> dict[str, str]:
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


def _pins(
    framework: Framework, config: Config, found: Packages, pending: Collection[str]
) -> Iterator[Finding]:
    engine = config.maybe("actor_rollout_ref.rollout.name", "")
    broken: dict[str, str] = {}
    for text in _requirements(framework, config, found):
        pin = _PIN.fullmatch(text)
        version = (
            pin
            and pin[3] in {None, engine}
            and found.versions.get(pin[1].replace("_", "-").lower())
        )
        if (
            pin
            and version
            and normalized(pin[1]) not in pending
            and not _is_within(version, pin[2])
        ):
            broken[f"{pin[1]} {version}"] = pin[1] + pin[2]
    if broken:
        title = f"{framework.title} asks for other versions than {', '.join(broken)}"
        line = " ".join(f'"{wanted}"' for wanted in broken.values())
        from .install_offers import vetted  # slow to load

        command = f"{config.settings.python} -m pip install {line}"
        detail = f"For the environment itself:\n```\n{command}\n```\n"
        fix = Fix(
            "Install what it asks for", detail, "needs-trust", packages=tuple(broken.values())
        )
        fixes = [vetted(fix, config.settings)]
        yield finding(
            config,
            "version-pins",
            "dependency",
            title,
            "It may work all the same.",
            fixes=fixes,
            severity="warning",
        )


@cache
def _is_within(version: str, limits: str) -> bool:
    from packaging.specifiers import SpecifierSet  # slow to load

    with suppress(ValueError):
        return SpecifierSet(limits).contains(version, prereleases=True)
    return True


def _requirements(framework: Framework, config: Config, found: Packages) -> list[str]:
    """Returns the installed package's own, where that is the copy in use; else those of the data
    file.
    """
    name = framework.spec.distribution
    is_installed_copy = "-packages" in (config.schema.folder or "")
    own = list(found.requires.get(name, ())) if name and is_installed_copy else []
    for package, table in framework.spec.own_pins.items():
        own += _for_version(table, _api_version(found.versions.get(package, "")))
    return own or _for_version(framework.spec.pins, config.schema.api_version or ())


def _api_version(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split(".")[:3] if part.isdecimal())


def _for_version(table: Mapping[str, list[str]], api_version: tuple[int, ...]) -> list[str]:
    earlier = [version for version in table if _api_version(version) <= api_version]
    return table[max(earlier, key=_api_version)] if earlier else []
