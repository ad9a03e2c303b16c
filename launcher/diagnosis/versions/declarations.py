"""Reads the range of versions that a package, a checkout or the project declares for another."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from ....triage.core.errors import UserError
from ....triage.core.package_names import normalized
from ....triage.core.version_ranges import is_within
from ...host.overlays.installed import Installed
from ...host.overlays.project import project_requirements
from ...host.probes import package_folder
from ...settings import Settings
from .failure import Software
from .parties import Party

_EXTRA = re.compile(r"""extra ?== ?["']([\w.-]+)""")
# These extras pin what the package's own developers test with, and not what it needs.
_FOR_DEVELOPERS = re.compile(r"dev|test|doc|quality|lint|bench")


class Declaration(NamedTuple):
    by: str  # in words
    package: str
    limits: str


def declarations(declarer: Party | None, package: str, software: Software) -> list[Declaration]:
    """Returns the declarer's own, and then the project's."""
    settings, installed = software.settings, software.installed
    if not settings or not installed:
        return []
    found = list(_of_party(declarer, package, software, settings, installed)) if declarer else []
    found += _in_files(settings.folder, "The project", package, installed)
    return list({item.limits: item for item in reversed(found)}.values())[::-1]


def _of_party(
    party: Party, package: str, software: Software, settings: Settings, installed: Installed
) -> Iterator[Declaration]:
    if not party.module or not (name := party.package):
        return
    if party.is_checkout:  # its files are newer than what was noted when it was installed
        with suppress(UserError):
            folder = package_folder(settings, party.module)
            by = f"The checkout of {name}"
            if folder and (stated := _in_files(str(folder.parent), by, package, installed)):
                yield from stated
                return
    distribution = installed.distributions.get(name)
    # What another version declares says nothing of the one that failed.
    if distribution and distribution.version == software.versions.get(name):
        by = f"{name} {distribution.version}"
        version = software.versions.get(package)
        yield from _in_metadata(distribution.requires, by, package, version, installed)


def _in_files(folder: str, by: str, package: str, installed: Installed) -> list[Declaration]:
    stated = installed.needs(map(str, project_requirements(folder).get(package, ())))
    return [Declaration(by, package, str(need.specifier)) for need in stated if need.specifier][:1]


def _in_metadata(
    requires: list[str], by: str, package: str, version: str | None, installed: Installed
) -> Iterator[Declaration]:
    """Yields its own range, and an extra's. Extras may differ, so one that is met is enough."""
    about = [text for text in requires if normalized(text).startswith(package)]

    def ranges(texts: list[str], extra: str) -> list[str]:
        needs = installed.needs(texts, extra)
        return [
            str(need.specifier)
            for need in needs
            if need.specifier and normalized(need.name) == package
        ]

    yield from (Declaration(by, package, limits) for limits in ranges(about, ""))
    optional = [
        Declaration(f"{by}, in its extra `{extra}`,", package, limits)
        for text in about
        for extra in _EXTRA.findall(text)
        if not _FOR_DEVELOPERS.search(extra)
        for limits in ranges([text], extra)
    ]
    met = [item for item in optional if is_within(version, item.limits)]
    yield from (met or optional)[:1]
