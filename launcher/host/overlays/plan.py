"""Works out exactly which wheels an overlay needs, and refuses what an overlay must not hold."""

import json
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from http.client import HTTPException
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit
from urllib.request import Request, url2pathname, urlopen

from packaging.requirements import Requirement
from packaging.version import Version

from ....triage.core.errors import UserError
from ....triage.core.package_names import is_known_package, normalized
from ...settings import Settings
from ...settings.requirements import is_protected, package_in
from .installed import (
    Installed,
    allows,
    environment_of,
    installed_for,
    overlay_python,
    require_python_path,
)
from .pip import WHEEL_LINE, IsWanted, Pip, PipFailed
from .project import project_requirements
from .store import Overlay, scratch_folder

_SIZE_SECONDS = 10
_BUILT_FOR_ONE_TORCH = ("torchvision", "torchaudio")


class Wheel(NamedTuple):
    name: str  # normalized
    version: str
    replaces: str | None  # the version that the run sees now
    url: str
    size: int | None = None  # None where the index does not say


@dataclass(frozen=True)
class InstallPlan:
    settings: Settings  # with only the overlays that stay
    python: str
    requirements: tuple[str, ...]  # that those overlays do not meet
    wheels: tuple[Wheel, ...]
    unknown_names: tuple[str, ...]  # which the user must confirm one by one
    conflicts: tuple[str, ...]  # a sentence for each package that wants another version

    @property
    def size(self) -> int | None:
        sizes = [wheel.size for wheel in self.wheels if wheel.size is not None]
        return sum(sizes) if len(sizes) == len(self.wheels) else None


def without_lost_overlays(settings: Settings) -> Settings:
    """Drops all the overlays if one is gone or is another environment's, since they stack."""
    with suppress(UserError):
        environments = {Overlay.load(Path(folder)).environment for folder in settings.overlays}
        if not environments or environments == {environment_of(overlay_python(settings))}:
            return settings
    return replace(settings, overlays=())


def unmet_requirements(settings: Settings) -> tuple[str, ...]:
    """Returns the requirements that none of the run's overlays was made for."""
    folders = without_lost_overlays(settings).overlays
    oldest_first = (Overlay.load(Path(folder)) for folder in reversed(folders))
    met = {package_in(text): text for overlay in oldest_first for text in overlay.requirements}
    return tuple(text for text in settings.packages if text not in met.values())


def plan_install(settings: Settings, is_wanted: IsWanted, *, must_install: bool) -> InstallPlan:
    """Asks the package index, and changes nothing. It needs the same trust as a launch.

    With `must_install`, requirements that are met already are upgraded, or else refused.
    """
    settings = without_lost_overlays(replace(settings, trusted="all"))
    wanted = unmet_requirements(settings)
    _refuse_protected(map(package_in, settings.packages))
    require_python_path(settings)
    python, installed = overlay_python(settings), installed_for(settings)
    try:
        with scratch_folder() as scratch:
            resolver = _Resolver(Pip(python, settings, scratch, is_wanted), installed)
            wheels = resolver.least_disruptive(settings.packages)
            if not wheels and must_install:
                wheels = resolver.least_disruptive(["--upgrade", *wanted])
    except PipFailed as error:
        raise UserError(
            f"pip found no way to install {', '.join(wanted)}, and nothing was changed. An overlay "
            f"takes wheels only, and keeps the installed torch. pip said:\n{error}"
        ) from None
    except OSError as error:
        raise UserError(f"Cannot plan the install: {error}.") from None
    if not wheels and must_install:
        raise UserError(
            f"{python} already has {', '.join(wanted)}, and there is nothing newer to install. "
            "The run may use another interpreter, or a file of that name may hide the package."
        )
    _refuse_protected(wheel.name for wheel in wheels)
    _refuse_other_builds(wheels, installed)
    with ThreadPoolExecutor(8) as pool:
        wheels = list(pool.map(_with_size, wheels))
    stated = project_requirements(settings.folder)
    names = map(package_in, wanted if wheels else ())
    return InstallPlan(
        settings,
        str(python),
        wanted,
        tuple(wheels),
        tuple(name for name in names if not is_known_package(name) and name not in stated),
        tuple(f"{name} asks for {need}." for name, need in _broken_by(wheels, installed)),
    )


@dataclass(frozen=True)
class _Resolver:
    pip: Pip
    installed: Installed

    def least_disruptive(self, arguments: Sequence[str]) -> list[Wheel]:
        """pip ignores what the other installed packages ask for, so a second try tells it."""
        wheels = self._without_ancient_releases(arguments)
        if broken := _broken_by(wheels, self.installed):
            with suppress(PipFailed):
                limits = [f"{need.name}{need.specifier}" for _, need in broken]
                return self._resolve(arguments, limits) or wheels
        return wheels

    def _without_ancient_releases(self, arguments: Sequence[str]) -> list[Wheel]:
        """Where a dependency has no wheel, pip goes back to any release that does without it."""
        tried_first: dict[str, str] = {}

        def note(line: str) -> None:
            if found := WHEEL_LINE.search(line):
                tried_first.setdefault(normalized(found["name"]), unquote(found["version"]))

        wheels = self._resolve(arguments, [], note)
        asked = {package_in(text) for text in self.pip.settings.packages}
        floors = [
            f"{wheel.name}>={major}"
            for wheel in wheels
            if wheel.name in asked
            and (major := Version(tried_first.get(wheel.name, wheel.version)).major)
            > Version(wheel.version).major
        ]
        # This most likely fails, and pip then names what the newer release lacks.
        return self._resolve([*arguments, *floors], []) if floors else wheels

    def _resolve(
        self,
        arguments: Sequence[str],
        limits: list[str],
        on_line: Callable[[str], object] | None = None,
    ) -> list[Wheel]:
        present = self.installed.distributions
        pins = [f"{name}=={present[name].version}" for name in present if is_protected(name)]
        constraints, report = self.pip.scratch / "limits.txt", self.pip.scratch / "report.json"
        constraints.write_text("\n".join([*pins, *limits]))
        self.pip.install(
            ["--dry-run", "--report", report.name, "--constraint", constraints.name, *arguments],
            on_line,
        )
        items = json.loads(report.read_bytes())["install"]
        return sorted(map(self._wheel, items), key=lambda wheel: wheel.name)

    def _wheel(self, item: dict[str, Any]) -> Wheel:
        name, url = normalized(item["metadata"]["name"]), str(item["download_info"]["url"])
        if item["is_direct"] or not urlsplit(url).path.endswith(".whl"):
            raise UserError(f"This needs {name}, which does not come as a wheel from the index.")
        return Wheel(name, item["metadata"]["version"], self.installed.version_of(name), url)


def _broken_by(wheels: Sequence[Wheel], installed: Installed) -> list[tuple[str, Requirement]]:
    """Returns each requirement of a package that stays which the wheels would no longer meet."""
    changed = {wheel.name: wheel for wheel in wheels if wheel.replaces}
    staying = installed.distributions.keys() - changed.keys() if changed else ()
    return [
        (name, need)
        for name in sorted(staying)
        for need in installed.needs(installed.distributions[name].requires)
        if (wheel := changed.get(normalized(need.name))) and not allows(need, wheel.version)
    ]


def _refuse_protected(packages: Iterable[str]) -> None:
    if names := list(filter(is_protected, packages)):
        raise UserError(
            f"This would install {', '.join(names)}, and an overlay never holds torch or CUDA "
            "libraries. Install it in the environment itself, or in a new one."
        )


def _refuse_other_builds(wheels: Sequence[Wheel], installed: Installed) -> None:
    torch = installed.version_of("torch") or ""
    for wheel in wheels:
        is_same_build = wheel.version.partition("+")[2] == torch.partition("+")[2]
        if wheel.name in _BUILT_FOR_ONE_TORCH and not is_same_build:
            raise UserError(
                f"The index has {wheel.name} {wheel.version}, which is not built for torch "
                f"{torch}. Install it from the index that torch came from."
            )


def _with_size(wheel: Wheel) -> Wheel:
    parts = urlsplit(wheel.url)
    with suppress(OSError, ValueError, TypeError, HTTPException):
        if parts.scheme == "file":
            return wheel._replace(size=Path(url2pathname(parts.path)).stat().st_size)
        with urlopen(Request(wheel.url, method="HEAD"), timeout=_SIZE_SECONDS) as answer:
            return wheel._replace(size=int(answer.headers["Content-Length"]))
    return wheel
