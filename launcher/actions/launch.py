"""Checks a launch and then starts it. Every run goes through here."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...triage.core.errors import UserError
from ...triage.core.findings import Finding, errors_in
from ..backends import backend_of
from ..frameworks import detecting_once, frameworks
from ..host.environment import require_startable
from ..runs.record import Run
from ..settings.requirements import NO_OVERLAY_ON_A_CLUSTER, without_packages
from .check import check_launch, check_members
from .request import Launch
from .start import start, start_together
from .sweep import sweep_members

_MOST_REASONS = 6


class Launched(NamedTuple):
    runs: list[Run]  # several for a sweep
    findings: tuple[Finding, ...]  # of the checks; errors only if it was forced


class LaunchRefused(UserError):
    """Says that the checks found errors, and that nothing was started."""

    def __init__(self, message: str, request: Launch, findings: Sequence[Finding]) -> None:
        super().__init__(message)
        self.request, self.findings = request, tuple(findings)


def launch(request: Launch, secrets: Mapping[str, str] | None = None) -> Launched:
    """Returns once the runs have started or are queued.

    It raises LaunchRefused on an error unless the policy forces the launch, MissingSecret in order
    to be called again with that secret, and PackagesNeeded to be called again after an install.
    """
    settings, notes = request.settings, list[Finding]()
    if (settings.packages or settings.overlays) and not backend_of(settings).is_local:
        title = f"The job does not get {', '.join(settings.packages)}"
        notes.append(Finding("no-overlay", "dependency", "warning", title, NO_OVERLAY_ON_A_CLUSTER))
        request = replace(request, settings=without_packages(settings))
    elif settings.packages or settings.overlays:
        from .install import require_installed  # slow to load

        require_installed(request)
    with detecting_once():
        runs, findings = (_launch_sweep if request.grid else _launch_one)(request, secrets)
    return Launched(runs, (*findings, *notes))


def _launch_one(request: Launch, secrets: Mapping[str, str] | None) -> Launched:
    if backend_of(request.settings).is_local:
        require_startable(request.settings)  # forcing would not help, so this is not a refusal
    findings = check_launch(request).findings
    if (errors := errors_in(findings)) and not request.policy.is_forced:
        message = f"Not started. {errors[0].title}. {errors[0].explanation}"
        raise LaunchRefused(message, request, findings)
    return Launched([start(request, secrets)], findings)


def _launch_sweep(request: Launch, secrets: Mapping[str, str] | None) -> Launched:
    members, is_forced = sweep_members(request), request.policy.is_forced
    # A forced sweep checks one member, so that the user still learns what is overruled.
    checked = members[:1] if is_forced else members
    results = check_members([member.settings for _, member in checked])
    errors = [
        (label, error)
        for (label, _), found in zip(checked, results, strict=True)
        for error in errors_in(found)[:1]
    ]
    findings = tuple(error for _, error in errors)
    if errors and not is_forced:
        listed = " ".join(f"{label}: {error.title}." for label, error in errors[:_MOST_REASONS])
        message = (
            f"Nothing was queued, since {len(errors)} of the {len(members)} runs did not pass the "
            f"checks. {listed} {findings[0].explanation}"
        )
        raise LaunchRefused(message, request, findings)
    return Launched(start_together([member for _, member in members], secrets), findings)


def demo_launch(preset: str) -> Launch:
    """Returns a launch of the built-in trainer, which only a missing package stops."""
    request = Launch(frameworks()["demo"].new_settings(preset))
    for error in errors_in(check_launch(request).findings):
        if error.kind == "dependency":
            raise UserError(f"{error.title}. {' '.join(error.fixes[-1].detail.split())}")
    return request.with_policy(is_forced=True)
