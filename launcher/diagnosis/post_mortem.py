"""Looks at what else was recorded, where a run's log does not say why it ended."""

import signal
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from ...triage.core.errors import UserError
from ...triage.core.findings import EVIDENCE_LIMIT, Evidence, Finding, Fix, has_error
from ...triage.core.known_options import KnownOptions
from ...triage.core.numbers import size
from ...triage.diagnose import diagnose
from ...triage.engines.signatures.catalogue import Catalogue
from ...triage.parsing.log import Log
from ...triage.reading.folders import read_folder
from ..host.appended_lines import tail
from ..runs.record import Run
from ..runs.samples import Sample, last_samples
from .run_conditions import FULL_DISK

LOST, OOM_KILL = "lost", "oom-kill"

_LAST_SAMPLES = 90  # Ray can take a minute to give up on a dead worker
_NEARLY_FULL = 0.03  # of what the run held and what was left, together
_DYING_SAMPLES = 15  # a large process takes seconds to give its memory back
_KILLED = {-9, 128 + 9}  # SIGKILL, and how a shell passes it on
_DISK_BLOCK_BYTES = 512
# What one process says when another has vanished.
_INCONCLUSIVE = {"incomplete", "communication"}


def post_mortem(
    run: Run, log: Log, known: KnownOptions, catalogue: Catalogue
) -> tuple[Finding, ...]:
    findings = diagnose([log], known, catalogue)
    is_silent = not has_error(findings)
    if is_silent:
        findings = (replace(_silent_ending(run, log), source="run"), *findings)
    is_inconclusive = is_silent or findings[0].kind in _INCONCLUSIVE
    cause = _full_disk(run, log, findings[0], is_inconclusive=is_inconclusive)
    if not cause and is_inconclusive:
        cause = _out_of_memory(run, log) or _in_rays_logs(run, known, catalogue)
    if not cause:
        return findings
    symptom, *rest = findings
    symptoms = (symptom.evidence, *symptom.follow_ups) if symptom.evidence and not is_silent else ()
    return (replace(cause, follow_ups=symptoms), *rest)


def _full_disk(run: Run, log: Log, lead: Finding, *, is_inconclusive: bool) -> Finding | None:
    """A trainer that cannot write its log dies of that, and cannot write why either."""
    ending = run.state.ending
    if not ending or not ending.was_disk_full or lead.kind == "disk" or (run.exit_code or 0) < 0:
        return None
    size = 0
    with suppress(OSError):
        size = run.log.stat().st_size
    is_truncated = size % _DISK_BLOCK_BYTES == 0 and tail(run.log, 1) != b"\n"
    if not is_inconclusive and not is_truncated:
        return None
    explanation = (
        "A program fails when it cannot write its output, and its error is lost too. "
        f"`{run.folder}` is on that disk."
    )
    detail = (
        "Delete what you no longer need there, or set `TRAINMEDIC_HOME` to a folder on a larger "
        "disk. Then resume the run."
    )
    title, fixes = "The disk of the run's log ran full", (Fix("Make room", detail, "manual"),)
    evidence = _last_words(log)
    return Finding(FULL_DISK, "disk", "error", title, explanation, evidence, fixes, source="run")


def _in_rays_logs(run: Run, known: KnownOptions, catalogue: Catalogue) -> Finding | None:
    """Only a folder made for this run is sure to hold no other run's session."""
    if folder := run.added_env.get("RAY_TMPDIR"):
        with suppress(UserError):
            excerpts = read_folder(Path(folder, "ray", "session_latest", "logs"), catalogue)
            for finding in diagnose([Log(excerpt) for excerpt in excerpts], known, catalogue):
                is_telling = finding.kind not in {*_INCONCLUSIVE, "interrupted"}
                if finding.severity == "error" and is_telling:
                    return finding
    return None


def _out_of_memory(run: Run, log: Log) -> Finding | None:
    samples = last_samples(run.folder, _LAST_SAMPLES)
    peak = max(samples, key=lambda sample: sample.ram_bytes, default=None)
    if peak is None or peak.ram_available is None:
        return None
    is_nearly_full = peak.ram_available < _NEARLY_FULL * (peak.ram_available + peak.ram_bytes)
    if _was_a_victim(run, samples, is_nearly_full=is_nearly_full):
        title = "The kernel killed a process for lack of memory"
        explanation = "The kernel's count of such kills rose as one of the run's processes ended. "
    elif is_nearly_full and all(sample.oom_kills is None for sample in samples):
        title = "The machine was out of memory as the run ended"
        explanation = "The kernel kills without a word in the log. "
    else:
        return None
    explanation += (
        f"The run's processes held up to {size(peak.ram_bytes)} of RAM, when the machine had "
        f"{size(peak.ram_available)} left. A container's or a job's limit can be lower."
    )
    fixes = (
        Fix(
            "Hold less in RAM",
            "Use fewer data-loader workers. Any CPU offload that is on takes RAM too, and saving "
            "a full checkpoint is another common peak.",
            "manual",
        ),
        Fix("See what was killed", "`dmesg -T | grep -i 'killed process'` names it.", "manual"),
    )
    evidence = _last_words(log)
    return Finding(
        OOM_KILL, "host-memory", "error", title, explanation, evidence, fixes, source="run"
    )


def _was_a_victim(run: Run, samples: list[Sample], *, is_nearly_full: bool) -> bool:
    """Returns whether a kill for lack of memory hit this run, and not somebody else's process."""
    has_group = samples[-1].group_oom_kills is not None
    counts = [sample.group_oom_kills if has_group else sample.oom_kills for sample in samples]
    for at, (before, after) in enumerate(pairwise(counts)):
        if before is None or after is None or after <= before:
            continue
        around = samples[at : at + _DYING_SAMPLES]
        if run.exit_code in _KILLED and around[-1] is samples[-1]:
            return True
        # The machine's count alone says little, since workers end for many reasons. An older
        # record does not have them.
        has_lost_a_worker = any(sample.ended_workers != 0 for sample in around)
        if has_lost_a_worker and (has_group or is_nearly_full):
            return True
    return False


def _last_words(log: Log) -> Evidence | None:
    last = log.last_line
    return last and Evidence(last.number, last.text.strip()[:EVIDENCE_LIMIT], last.worker)


def _silent_ending(run: Run, log: Log) -> Finding:
    evidence = _last_words(log)
    code = run.exit_code
    if code is None:
        title = "The run's ending was not recorded"
        explanation = (
            "Its supervisor was killed or the machine restarted, and no process of the run is "
            "left. The log shows no error."
        )
        return Finding(LOST, "interrupted", "warning", title, explanation, evidence)
    if code == 0:
        title, explanation = (
            "A Tune trial failed",
            "The program exited with status 0 all the same. The trial's `error.txt` says why.",
        )
        return Finding("failed-trial", "incomplete", "error", title, explanation, evidence)
    if code > 0:
        title = f"The run exited with status {code}"
        explanation = "Its log has no traceback or known error. " + (
            "The last line that it printed is below." if evidence else "It printed nothing."
        )
        return Finding("exit-status", "unknown", "error", title, explanation, evidence)
    name = next((item.name for item in signal.Signals if item == -code), f"signal {-code}")
    title = f"The run was ended by {name}"
    if -code in {signal.SIGKILL, signal.SIGTERM, signal.SIGHUP, signal.SIGINT}:
        explanation = "The signal did not come from Trainmedic, and the log shows no error."
        detail = "`dmesg -T` shows whether the kernel killed it for lack of memory."
        fixes = (Fix("Find who sent it", detail, "manual"),) if name == "SIGKILL" else ()
        return Finding("signal", "interrupted", "error", title, explanation, evidence, fixes)
    fix = Fix(
        "Run it again with Python's fault handler",
        "The crash will come again, but with a traceback that shows where.",
        "manual" if "PYTHONFAULTHANDLER" in run.settings.env else "safe",
        env={"PYTHONFAULTHANDLER": "1"},
    )
    explanation = "That is a crash in native code, and the log does not say where."
    return Finding("native-crash", "unknown", "error", title, explanation, evidence, (fix,))
