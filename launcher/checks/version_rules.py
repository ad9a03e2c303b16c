"""Holds the installed packages' versions against what the framework's own files accept."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from ...triage.core.errors import UserError
from ...triage.core.findings import Finding, Fix
from ...triage.core.package_names import normalized
from ..frameworks import framework_of
from ..host.probes import Packages, packages
from ..options.config import Config
from ..options.program_source import evidence_at
from ..options.rules import finding
from .checkout_pins import prescribed_version, stated_pins
from .interpreter import why_uncertain

if TYPE_CHECKING:
    from .version_gate import Gate

_PIN = re.compile(r"""([\w.-]+)(?:\[.*\])? ?([<>=!~][^;]*?)(?: ?; extra == ["'](.*)["'])?""")
_ENGINE, _VLLM = "actor_rollout_ref.rollout.name", "vllm"
_FAR_FUTURE = "999"


def version_findings(
    config: Config, found: Packages, pending: Collection[str]
) -> Iterator[Finding]:
    versions = {name: text for name, text in found.versions.items() if name not in pending}
    gate = _gate(config, found) if _VLLM in versions else None
    if gate and (line := gate.refusing_line(versions[_VLLM])):
        yield _refused(config, gate, line, versions.pop(_VLLM))
    broken = {
        f"{name} {versions[name]}": name + limits
        for name, limits in _limits(config, found, gate).items()
        if name in versions and not _is_within(versions[name], limits)
    }
    if broken:
        title = f"{framework_of(config.settings).title} asks for other versions than "
        yield finding(
            config,
            "version-pins",
            "dependency",
            title + ", ".join(broken),
            "It may work all the same.",
            fixes=[_install(config, list(broken.values()))],
            severity="warning",
        )


def advised_requirement(config: Config, package: str) -> str:
    """Returns the package's name, with the range that the framework asks for."""
    with suppress(UserError):
        found = packages(config.settings)
        return package + _limits(config, found, _gate(config, found)).get(normalized(package), "")
    return package


def _refused(config: Config, gate: Gate, line: int, version: str) -> Finding:
    doubt = why_uncertain(config.settings)
    return finding(
        config,
        "version-refused",
        "dependency",
        f"This copy of verl refuses vllm {version}",
        f"It raises an error as it imports the rollout engine. {doubt}".strip(),
        fixes=[_install(config, [advised_requirement(config, _VLLM)])],
        severity="warning" if doubt else "error",
        evidence=evidence_at(gate.source.path, line),
    )


def _install(config: Config, requirements: list[str]) -> Fix:
    from .install_offers import vetted  # slow to load

    line = " ".join(f'"{wanted}"' for wanted in requirements)
    command = f"{config.settings.python} -m pip install {line}"
    detail = f"For the environment itself:\n```\n{command}\n```\n"
    fix = Fix("Install what it asks for", detail, "needs-trust", packages=tuple(requirements))
    return vetted(fix, config.settings)


def _gate(config: Config, found: Packages) -> Gate | None:
    if config.maybe(_ENGINE) != _VLLM or not config.schema.folder:
        return None
    from .version_gate import gate_of  # slow to load

    return gate_of(Path(config.schema.folder), found.importable)


def _limits(config: Config, found: Packages, gate: Gate | None) -> dict[str, str]:
    """Returns each package's range, by its normalized name."""
    engine, ranges = config.maybe(_ENGINE, ""), dict[str, list[str]]()
    for pin in map(_PIN.fullmatch, _requirements(config, found)):
        if pin and pin[3] in {None, engine}:
            ranges.setdefault(normalized(pin[1]), []).append(pin[2])
    limits = {name: ",".join(dict.fromkeys(texts)) for name, texts in ranges.items()}
    if gate:
        limits[_VLLM] = _vllm_limits(gate, limits.get(_VLLM, ""), found.versions.get(_VLLM, ""))
    return limits


def _vllm_limits(gate: Gate, stated: str, installed: str) -> str:
    """Corrects the stated range by the code, since forks change one and forget the other."""
    accepted = list(filter(gate.accepts, gate.named_versions()))
    if not accepted or (installed and gate.accepts(installed) and _is_within(installed, stated)):
        return stated
    if not gate.accepts(_FAR_FUTURE):  # it lists single versions
        return "" if installed in accepted else f"=={accepted[-1]}"
    if stated and not _ends_below(stated, accepted[-1]):
        return stated
    prescribed = prescribed_version(gate.source.path.parents[3], _VLLM)
    return f"=={prescribed}" if prescribed and gate.accepts(prescribed) else f">={accepted[-1]}"


def _ends_below(limits: str, version: str) -> bool:
    upper = (part for part in limits.split(",") if part.strip().startswith("<"))
    return not all(_is_within(version, part) for part in upper)


@cache
def _is_within(version: str, limits: str) -> bool:
    from packaging.specifiers import SpecifierSet  # slow to load

    with suppress(ValueError):
        return SpecifierSet(limits).contains(version, prereleases=True)
    return True


def _requirements(config: Config, found: Packages) -> list[str]:
    """Returns those of the copy in use, installed or checked out; else those of the data file."""
    spec, folder = config.spec, config.schema.folder
    own: list[str] = []
    if folder and "-packages" in folder:
        own += found.requires.get(spec.distribution or "", ())
    elif folder and spec.pins:
        stated = stated_pins(Path(folder).parent, str(config.maybe(_ENGINE, _VLLM)))
        own += filter(_PIN.fullmatch, stated)
    for package, table in spec.own_pins.items():
        own += _for_version(table, _api_version(found.versions.get(package, "")))
    return own or _for_version(spec.pins, config.schema.api_version or ())


def _api_version(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split(".")[:3] if part.isdecimal())


def _for_version(table: Mapping[str, list[str]], api_version: tuple[int, ...]) -> list[str]:
    earlier = [version for version in table if _api_version(version) <= api_version]
    return table[max(earlier, key=_api_version)] if earlier else []
