"""Reports the syntax errors, undefined names and failing imports in the code of a run."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from ....triage.core.findings import Finding, Fix
from ....triage.core.package_names import is_known_package, normalized, package_of
from ...host.probes import Answer, built_from, remembered
from ...host.small_files import exists
from ...options.config import Config
from ...options.program_source import evidence_at
from ...options.rules import finding, manual_fix
from ...settings import Settings
from ...settings.variables import prepended
from ..interpreter import why_uncertain, without_env_program
from .entries import entries_of
from .scan import MOST_FILES, Entry, Scan, Spot
from .verdicts import Verdicts, verdicts_on

_MOST_NAMES = 5
_LAZY_ANNOTATIONS = (3, 14)
_REWARD_IDS = {
    "syntax-error": "reward-syntax",
    "undefined-name": "reward-undefined-name",
    "missing-import": "reward-import",
    "broken-import": "reward-import",
}


def code_findings(config: Config, settled: Collection[str], *, has_gpu: bool) -> list[Finding]:
    """Leaves out the `settled` packages, which another finding is about, or the launch installs."""
    settings = without_env_program(config.settings)
    scans = {entry: _scan_of(entry) for entry in entries_of(config, settings)}
    if not any(
        scan.files or entry.option or _is_own(entry, config) for entry, scan in scans.items()
    ):
        return []
    verdicts = verdicts_on(list(scans.values()), settings)
    found: dict[object, Finding] = {}
    for entry, scan in scans.items():
        for item in _Report(config, settings, entry, scan, verdicts).findings(settled, has_gpu):
            if entry.is_reward:
                item = replace(item, id=_REWARD_IDS.get(item.id, item.id))
            found.setdefault((item.kind, item.severity, item.evidence or item.explanation), item)
    return list(found.values())


def checked_files(config: Config) -> set[str]:
    """Returns the files that `code_findings` reads."""
    entries = entries_of(config, without_env_program(config.settings))
    return {name for entry in entries for name in _scan_of(entry).files}


def _scan_of(entry: Entry) -> Scan:
    """Reads the entry's files again only once one of them has changed."""

    def read() -> Answer:
        from .walk import Walk  # slow to load

        walk = Walk(entry)
        return {"watch": walk.watched, **msgspec.to_builtins(walk.scan)}

    answer = remembered((__name__, *entry), read)
    return built_from(answer, lambda answer: msgspec.convert(answer, Scan))


def _is_own(entry: Entry, config: Config) -> bool:
    """Returns False for a module of the framework, for which another check asks."""
    return entry.target.partition(".")[0] not in config.spec.modules


@dataclass
class _Report:
    config: Config
    settings: Settings
    entry: Entry
    scan: Scan
    verdicts: Verdicts

    def findings(self, settled: Collection[str], has_gpu: bool) -> Iterator[Finding]:
        yield from self._syntax_errors()
        yield from self._undefined_names()
        yield from self._broken_imports()
        yield from self._missing_imports(settled)
        yield from self._unchecked()
        if not has_gpu and self.entry.is_script:
            yield from self._gpu_uses()

    def _at(self, spot: Spot, item: Finding) -> Finding:
        """Returns the finding with its line, and as a warning unless the failure is certain."""
        return replace(
            item,
            evidence=evidence_at(Path(spot.file), spot.line) if spot.file else None,
            severity=item.severity if spot.is_certain else "warning",
            options=tuple(filter(None, [self.entry.option])),
        )

    def _syntax_errors(self) -> Iterator[Finding]:
        verdicts = self.verdicts
        python = f"Python {'.'.join(map(str, verdicts.version))}"
        is_runs_own = not verdicts.why_unasked and not self.settings.pre_command.strip()
        for file, is_loaded in self.scan.files.items():
            if file not in verdicts.syntax_errors:
                continue
            line, message = verdicts.syntax_errors[file]
            explanation = f"{python} says: {message.rstrip('.')}."
            if not is_runs_own:
                explanation += " The run's interpreter could not be asked, and may be newer."
            elif not is_loaded:
                explanation += " The run fails if it imports this file."
            fixes = [manual_fix("Fix the file", f"Or use a newer interpreter than {python}.")]
            title = f"{Path(file).name} has a syntax error"
            item = finding(
                self.config, "syntax-error", "user-code", title, explanation, fixes=fixes
            )
            yield self._at(Spot(message, file, line, is_loaded and is_runs_own), item)

    def _undefined_names(self) -> Iterator[Finding]:
        skips_annotations = self.verdicts.version >= _LAZY_ANNOTATIONS
        spots = (
            spot
            for spot in self.scan.undefined
            if spot.subject not in self.verdicts.builtins
            and not (spot.is_annotation and skips_annotations)
            and (spot.is_certain or not self._is_frameworks(spot))
        )
        for spot in _first_of_each(spots)[:_MOST_NAMES]:
            title = f"{spot.subject} is not defined in {Path(spot.file).name}"
            explanation = "The run fails at this line."
            if not spot.is_certain:
                explanation = "The run fails if it gets to this line without that name."
            fixes = [manual_fix("Fix the name", "It is misspelt, or its import is missing.")]
            yield self._at(
                spot,
                finding(
                    self.config, "undefined-name", "user-code", title, explanation, fixes=fixes
                ),
            )

    def _is_frameworks(self, spot: Spot) -> bool:
        """A checkout of the framework has much code that a run never gets to."""
        folder = self.config.schema.folder
        is_inside = bool(folder) and Path(spot.file).is_relative_to(folder or "")
        return is_inside and spot.file != self.entry.target

    def _broken_imports(self) -> Iterator[Finding]:
        for spot in _first_of_each(self.scan.broken_imports)[:_MOST_NAMES]:
            owner, _, name = spot.subject.rpartition(".")
            title = f"The import of {spot.subject} fails"
            explanation = f"The project's `{owner.lstrip('.') or 'package'}` has no `{name}`."
            fixes = [manual_fix("Fix the import", "The name is misspelt, or its file is missing.")]
            yield self._at(
                spot,
                finding(self.config, "broken-import", "user-code", title, explanation, fixes=fixes),
            )

    def _missing_imports(self, settled: Collection[str]) -> Iterator[Finding]:
        spots = [
            spot
            for spot in self.scan.foreign_imports
            if _top(spot) in self.verdicts.missing
            and normalized(package_of(spot.subject)) not in settled
            and not (self.scan.changes_path and self._folder_with(_top(spot)))
        ]
        if not spots:
            return
        if any(spot.is_certain for spot in spots):
            spots = [spot for spot in spots if spot.is_certain]
        modules = list(dict.fromkeys(map(_top, spots)))
        title = f"The interpreter has no {', '.join(modules[:_MOST_NAMES])}"
        if modules[_MOST_NAMES:]:
            title += f" and {len(modules) - _MOST_NAMES} more"
        doubt = why_uncertain(self.settings)
        if self.scan.changes_path:
            doubt = "The program changes where Python looks for modules, and so may find it."
        explanation = (
            f"The run {'imports' if spots[0].is_certain else 'may import'} "
            f"{', '.join(f'`{name}`' for name in modules)}, which `{self.settings.python}` "
            f"cannot find. {doubt}"
        ).strip()
        yield self._at(
            spots[0],
            finding(
                self.config,
                "missing-import",
                "dependency",
                title,
                explanation,
                fixes=self._import_fixes(spots),
                severity="warning" if doubt else "error",
            ),
        )

    def _folder_with(self, module: str) -> Path | None:
        """Returns the nearby folder that has the module, but is not on the search path."""
        folder = self.config.path(".")
        above = Path(next(iter(self.scan.files), folder)).parents[:3]
        for place in (folder, folder / "src", *above):
            is_folder = exists(place / module) and not is_known_package(package_of(module))
            if (
                is_folder
                or exists(place / f"{module}.py")
                or exists(place / module / "__init__.py")
            ):
                return place
        return None

    def _import_fixes(self, spots: list[Spot]) -> Iterator[Fix]:
        from ..install_offers import install_fix, vetted  # slow to load

        places = {spot.subject: self._folder_with(_top(spot)) for spot in spots}
        if folders := list(dict.fromkeys(str(place) for place in places.values() if place)):
            env = {"PYTHONPATH": prepended(folders, self.config.variable("PYTHONPATH"))}
            detail = f"The module is in `{folders[0]}`, where Python does not look."
            yield Fix("Add its folder to PYTHONPATH", detail, "safe", env=env)
        names = dict.fromkeys(package_of(name) for name, place in places.items() if not place)
        # An unknown name may be a misspelling, under which anyone could have published a package.
        if known := list(filter(is_known_package, names)):
            yield vetted(install_fix(known), self.settings)
        yield manual_fix("Use an environment that has it", "Or fix the name, if it is misspelt.")

    def _gpu_uses(self) -> Iterator[Finding]:
        for spot in self.scan.gpu_uses[:1]:
            title = f"{Path(spot.file).name} needs a GPU, and the run would see none"
            explanation = "This line uses a GPU whatever the options say."
            fixes = [manual_fix("Run it where there is a GPU", "Or let the line use the CPU.")]
            yield self._at(
                spot, finding(self.config, "no-gpu", "resources", title, explanation, fixes=fixes)
            )

    def _unchecked(self) -> Iterator[Finding]:
        reasons: list[str] = []
        if unread := [name for name in self.scan.unread if name not in self.verdicts.syntax_errors]:
            reasons.append(
                f"The names and imports in `{unread[0]}` are not checked. It is unreadable, above "
                "1 MiB, or written for a newer Python than Trainmedic's."
            )
        if not self.scan.is_complete:
            reasons.append(f"Only the first {MOST_FILES} of the project's modules are read.")
        if self.verdicts.why_unasked and self.scan.foreign_imports:
            reasons.append(f"Imports are not checked. {self.verdicts.why_unasked}")
        if reasons:
            title = "Some of the code could not be checked"
            yield finding(
                self.config,
                "unchecked-code",
                "user-code",
                title,
                " ".join(reasons),
                severity="info",
            )


def _top(spot: Spot) -> str:
    return spot.subject.partition(".")[0]


def _first_of_each(spots: Iterable[Spot]) -> list[Spot]:
    """Returns one spot for each name in each file, the certain failures first."""
    first: dict[tuple[str, str], Spot] = {}
    for spot in sorted(spots, key=lambda spot: (not spot.is_certain, spot.line)):
        first.setdefault((spot.subject, spot.file), spot)
    return list(first.values())
