"""Recognises a failure as that of a known bad combination of versions and hardware."""

from collections.abc import Iterable
from dataclasses import replace

from ....triage.core.combinations import Combination, Setup, combinations, conditions_of
from ....triage.core.findings import Finding, Fix
from ....triage.parsing.hardware import gpus_in_text, shows_wsl
from ...checks.version_fixes import fix_for
from .failure import Failure, with_first_paragraph


def with_known_combination(failure: Failure) -> Finding | None:
    """Returns the finding with the first combination that fits, or else with one that may."""
    alike = [item for item in combinations() if _has_symptom(item, failure)]
    if not alike:
        return None
    setup, suggested = _setup(failure), None
    for item in alike:
        conditions = conditions_of(item, setup)
        unknown = [condition.subject for condition in conditions if condition.holds is None]
        if any(condition.holds is False for condition in conditions):
            continue
        if not unknown or item.unconfirmed == "apply":
            return _as_cause(failure, item, setup, unknown)
        has_support = item.signs or item.in_traceback or len(unknown) < len(conditions)
        if item.unconfirmed == "suggest" and has_support and not suggested:
            suggested = _as_possibility(failure, item, setup, unknown)
    return suggested


def _has_symptom(item: Combination, failure: Failure) -> bool:
    if not any(symptom in failure.message for symptom in item.symptoms):
        return False
    traceback = "\n".join(
        f"{frame.path} {frame.function} {frame.source}" for frame in failure.frames
    )
    if item.in_traceback and not any(text in traceback for text in item.in_traceback):
        return False
    return not item.signs or any(map(failure.software.mentions, item.signs))


def _setup(failure: Failure) -> Setup:
    """Believes the log before this machine, since a paste may come from another."""
    software = failure.software
    text = "\n".join(log.text for log in software.logs)
    shown = Setup(software.versions, gpus_in_text(text), shows_wsl(text))
    if not software.settings:
        return shown
    from ...checks.combination_rules import setup_here  # slow to load

    here = setup_here(software.settings, software.versions)
    is_wsl = here.is_wsl if shown.is_wsl is None else shown.is_wsl
    return replace(shown, gpus=shown.gpus or here.gpus, is_wsl=is_wsl)


def _as_cause(failure: Failure, item: Combination, setup: Setup, unknown: list[str]) -> Finding:
    from .moves import packages_moved_by  # slow to load

    finding, fixes = failure.finding, _fixes(failure, item)
    moved = {name for fix in fixes for name in packages_moved_by(fix)}
    others = [
        fix
        for fix in finding.fixes
        if not moved & packages_moved_by(fix) and not (fix.env and fix.env == fixes[0].env)
    ]
    if finding.source != "signature":
        others = []  # they only ask for more of the log
    elif fixes[0].safety == "manual":
        # A fix that can be applied would be put first, and tried by a retry, in vain.
        others = [Fix(fix.title, fix.detail, "manual") for fix in others]
    doubt = f" The log does not show {_either(unknown)}." if unknown else ""
    text = f"{item.explanation}{doubt} Source: {item.sources[0]}"
    return replace(
        finding,
        kind=item.kind,
        title=item.title,
        explanation=with_first_paragraph(finding, text),
        fixes=(*fixes, *others),
        values={**finding.values, "combination": item.id},
        versions=setup.versions_for(item),
    )


def _as_possibility(
    failure: Failure, item: Combination, setup: Setup, unknown: list[str]
) -> Finding:
    finding, way = failure.finding, _fixes(failure, item)[0]
    detail = (
        f"{item.title}. The log does not show {_either(unknown)}, so check that first. "
        f"{way.detail} Source: {item.sources[0]}"
    )
    fix = Fix(way.title, detail, "manual")
    return replace(
        finding,
        fixes=(*finding.fixes[:1], fix, *finding.fixes[1:]),
        values={**finding.values, "possible_combination": item.id},
        versions=setup.versions_for(item),
    )


def _fixes(failure: Failure, item: Combination) -> list[Fix]:
    return [fix_for(way, failure.software.settings) for way in item.fixes]


def _either(subjects: Iterable[str]) -> str:
    return " or ".join(subjects)
