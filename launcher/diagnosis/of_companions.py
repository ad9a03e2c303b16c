"""Diagnoses a companion that failed, from its own log, and ranks that among the run's findings."""

import signal
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ...triage.core.errors import UserError
from ...triage.core.findings import Evidence, Finding, Fix
from ...triage.diagnose import diagnose
from ...triage.parsing.log import Log
from ...triage.reading.files import read_file
from ..frameworks.companion_options import TIME_LIMIT, VARIABLE, companion_config, key_for
from ..frameworks.fixes import with_before_values
from ..frameworks.resolver import known_options, resolve
from ..monitoring.logs.log_file import LogFile
from ..runs.companion_states import FAILED_PHASES, CompanionState, companion_log, companion_states
from ..runs.record import Run
from ..settings.companion import LONGEST_READY_SECONDS, Companion
from ..settings.companion_views import own_settings
from .crash_values import recorded_crashes, with_crash_values
from .further_fixes import applicable_first
from .own_signatures import catalogue
from .package_fixes import with_package_fixes
from .post_mortem import LOST, OOM_KILL
from .resume_fixes import with_asked_resumes, with_resuming
from .setup_jobs import is_only_a_symptom


def with_companion_findings(run: Run, findings: tuple[Finding, ...]) -> tuple[Finding, ...]:
    """Takes the findings of the trainer's log, and puts a companion's first if it is the cause."""
    by_name = {item.name: item for item in run.settings.companions}
    states = [state for state in companion_states(run.folder) if state.name in by_name]
    failed = sorted(
        (state for state in states if state.phase in FAILED_PHASES),
        key=lambda state: state.time or 0,
    )
    needed = [state for state in failed if not by_name[state.name].is_optional]
    cause = None
    if run.status in {"failed", "lost"} and needed:
        failed.remove(needed[0])
        cause = _failure(run, by_name[needed[0].name], needed[0])
        findings = _led_by(cause, findings, run, by_name[needed[0].name], needed[0])
    elif run.status == "failed" and findings and is_only_a_symptom(findings[0]):
        # A server can outlive its engine, and answer the trainer with errors.
        for state in (state for state in states if state.phase == "ended"):
            companion = by_name[state.name]
            cause = _in_its_log(run, companion, state)
            if cause and not is_only_a_symptom(cause) and not companion.is_optional:
                cause = _named(cause, state, "It went on running, but logged this error.")
                findings = _led_by(cause, findings, run, companion, state)
                break
    others = (_as_warning(_failure(run, by_name[state.name], state)) for state in failed)
    return (*findings, *others)


def _led_by(
    cause: Finding,
    findings: Sequence[Finding],
    run: Run,
    companion: Companion,
    state: CompanionState,
) -> tuple[Finding, ...]:
    rest = list(findings)
    first = rest[0] if rest and (rest[0].severity == "error" or rest[0].id == LOST) else None
    may_have_followed = state.outlived_the_trainer or cause.kind == "communication"
    if first and (first.id == OOM_KILL or (may_have_followed and _is_own_error(first))):
        return (first, _as_warning(cause), *rest[1:])  # the companion only followed
    if first and is_only_a_symptom(first):
        del rest[0]
        if first.evidence and first.source != "run":
            cause = replace(cause, follow_ups=(*cause.follow_ups, first.evidence))
    return (_with_applicable_fixes(cause, run, companion, state), *rest)


def _is_own_error(finding: Finding) -> bool:
    return finding.source != "run" and not is_only_a_symptom(finding)


def _as_warning(finding: Finding) -> Finding:
    advice = tuple(Fix(fix.title, fix.detail, "manual") for fix in finding.fixes if fix.detail)
    return replace(finding, severity="warning", fixes=advice)


def _failure(run: Run, companion: Companion, state: CompanionState) -> Finding:
    if state.phase == "taken":
        return _taken(state)
    logged = _in_its_log(run, companion, state)
    if state.phase == "timed-out":
        what = f"It was not ready after {companion.ready_seconds:g} s."
        silent = _timed_out(companion, state)
    else:
        what = f"It {_ending(state)}{'' if state.was_ready else ' before it was ready'}."
        silent = _died(state, what)
    if state.ended_the_run:
        what += " The run needs it, and so was ended."
    if logged:
        return _named(logged, state, what)
    return replace(silent, evidence=_last_line(run, state), values={"companion": state.name})


def _named(finding: Finding, state: CompanionState, what: str) -> Finding:
    return replace(
        finding,
        title=f"Companion {state.name}: {finding.title}",
        explanation=f"{what} {finding.explanation}",
        values={**finding.values, "companion": state.name},
    )


def _in_its_log(run: Run, companion: Companion, state: CompanionState) -> Finding | None:
    """Returns the error that it logged before anything began to end it."""
    path, signatures = companion_log(run.folder, state.name), catalogue()
    known = known_options(companion_config(run.settings, companion))
    known = replace(known, own_run=True, crashes=recorded_crashes(run))
    if not (last := _last_line(run, state)):
        return None

    def placed(evidence: Evidence) -> Evidence:
        return replace(evidence, file=str(path))

    with suppress(UserError):
        log = Log(read_file(path, signatures, expect_text=False))
        for item in with_crash_values(diagnose([log], known, signatures), log, known.crashes):
            if item.severity == "error" and item.evidence and item.evidence.line <= last.line:
                follow_ups = tuple(map(placed, item.follow_ups))
                return replace(item, evidence=placed(item.evidence), follow_ups=follow_ups)
    return None


def _last_line(run: Run, state: CompanionState) -> Evidence | None:
    if not state.log_bytes:
        return None
    path = companion_log(run.folder, state.name)
    log = LogFile(path)
    log.refresh()
    ending = log.read(max(0, state.log_bytes - 1024), state.log_bytes)
    evidence = log.evidence_at(max(0, state.log_bytes - 1 - len(ending) + len(ending.rstrip())))
    return evidence and replace(evidence, file=str(path))


def _ending(state: CompanionState) -> str:
    code = state.exit_code or 0
    if code >= 0:
        return f"exited with status {code}"
    name = next((item.name for item in signal.Signals if item == -code), f"signal {-code}")
    return f"was ended by {name}"


def _died(state: CompanionState, what: str) -> Finding:
    code, explanation = state.exit_code or 0, f"{what} Its log shows no error."
    title = f"The companion {state.name} {_ending(state)}"
    if -code in {signal.SIGKILL, signal.SIGTERM, signal.SIGHUP, signal.SIGINT}:
        explanation += " The signal did not come from Trainmedic."
        return Finding("companion-died", "interrupted", "error", title, explanation, source="run")
    detail = "A command that finishes, or that detaches a server, belongs in the set-up snippet."
    fixes = () if code else (Fix("Keep it in the foreground", detail, "manual"),)
    return Finding(
        "companion-died", "unknown", "error", title, explanation, fixes=fixes, source="run"
    )


def _timed_out(companion: Companion, state: CompanionState) -> Finding:
    title = f"The companion {state.name} was not ready after {companion.ready_seconds:g} s"
    explanation = "It was still running, and its log shows no error."
    if state.last_answer:
        explanation += f" The last answer to its readiness check was `{state.last_answer}`."
    fixes = [Fix("Correct its readiness check", "See in its log where it listens.", "manual")]
    if (
        longer := min(3 * companion.ready_seconds, LONGEST_READY_SECONDS)
    ) > companion.ready_seconds:
        detail = "Downloading or compiling a model can take long."
        fixes.append(Fix(f"Wait up to {longer:g} s", detail, "safe", {TIME_LIMIT: f"{longer:g}"}))
    return Finding(
        "companion-not-ready",
        "resources",
        "error",
        title,
        explanation,
        None,
        (*fixes,),
        source="run",
    )


def _taken(state: CompanionState) -> Finding:
    place = f"port {state.port}" if state.port else "address"
    fix = Fix(
        "Use another port",
        f"`<port:{state.name}>` in place of the number, for the companion and the trainer, gives "
        "each run a free one. To use the server that is running, remove the companion.",
        "manual",
    )
    return Finding(
        "companion-port-taken",
        "resources",
        "error",
        f"Another server has the {place} of the companion {state.name}",
        "It answered the readiness check before the companion was started. The trainer would have "
        "used that server, which may belong to another run.",
        fixes=(fix,),
        source="run",
        values={"companion": state.name},
    )


def _with_applicable_fixes(
    cause: Finding, run: Run, companion: Companion, state: CompanionState
) -> Finding:
    """Points the fixes at the companion, and lets the trainer go on from its checkpoint."""
    config = resolve(run.settings)
    if state.phase != "taken":
        (cause,) = with_package_fixes([cause], own_settings(run.settings, companion))
    fixes = (with_before_values(_for_companion(fix, companion), config) for fix in cause.fixes)
    findings = with_asked_resumes((replace(cause, fixes=tuple(fixes)),), run, config)
    return applicable_first(with_resuming(findings, run, config))[0]


def _for_companion(fix: Fix, companion: Companion) -> Fix:
    # An overlay is made for the run's interpreter, and a server has no checkpoints of its own.
    is_out_of_reach = (fix.packages and companion.interpreter) or fix.resume in {"earlier", "never"}
    if fix.safety == "manual" or is_out_of_reach:
        return Fix(fix.title, fix.detail, "manual")
    changes = {**fix.changes, **{VARIABLE + name: text for name, text in fix.env.items()}}
    keyed = {key_for(companion, option): text for option, text in changes.items()}
    return replace(fix, changes=keyed, env={}, before={}, command=None, patch=None)
