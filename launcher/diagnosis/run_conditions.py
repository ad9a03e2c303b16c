"""Finds what a run's log cannot show: a stall, a full disk, or processes left behind."""

import time

from ...triage.core.findings import Finding, Fix, Value, with_source
from ...triage.core.numbers import count
from ..backends import backend_of
from ..monitoring.stalls import Reason, Stall, recorded_stall
from ..runs.notices import notices
from ..runs.record import Run
from ..supervision.stacks import last_stacks
from ..supervision.stop import leftovers
from ..supervision.task_client import is_disk_full
from .other_host import other_host_findings

LEFTOVERS = "leftovers"
STOPPED_FOR_STALL = "stopped-for-stall"
STOPPED_FOR_NAN = "stopped-for-nan"
FULL_DISK = "full-disk"

_STALLS: dict[Reason, tuple[str, str]] = {
    "resources": (
        "It waits for resources that Ray does not have",
        "Ray waits for ever for GPUs or CPUs that are not there. Ask for fewer, or give the "
        "run more.",
    ),
    "prompt": (
        "It waits for an answer to a question",
        "A run has no terminal. Give the answer by an option or a variable, and start it again.",
    ),
    "collective": (
        "It seems stuck in a collective",
        "GPUs that are busy but draw little power are waiting for another rank. The stacks "
        "show which.",
    ),
    "idle": (
        "It has stalled, and computes nothing",
        "It waits for a lock, a peer, the network or a disk. The stacks show where.",
    ),
    "overdue": (
        "Its next step is long overdue",
        "Its readings do not show that it trains, validates or saves.",
    ),
    "working": ("It is quiet, but working", "This looks like a long step, and no stall."),
}


def conditions(run: Run) -> tuple[Finding, ...]:
    found = notices(run)
    if run.status == "running" and (stall := recorded_stall(run.folder)):
        found.append(_stall_finding(run, stall))
    found += backend_of(run.settings).findings(run)
    found += other_host_findings(run)
    ending = run.state.ending
    if ending.was_disk_full if ending else run.is_live and is_disk_full(run.folder):
        title = "The disk of the run's log ran full"
        explanation = (
            f"Lines of its log and readings may be missing. `{run.folder}` is on that disk."
        )
        found.append(Finding(FULL_DISK, "disk", "warning", title, explanation))
    return with_source(found, "run")


def _stall_finding(run: Run, stall: Stall) -> Finding:
    id, (title, advice) = f"stall-{stall.reason}", _STALLS[stall.reason]
    since = time.strftime("%H:%M:%S", time.localtime(stall.since))
    explanation = f"It has shown no progress since {since}. "
    if stall.is_printing:
        explanation += "Its log has gained only lines that repeat. "
    if stall.pace_seconds:
        explanation += f"Its longest pause before was {stall.pace_seconds:.0f} s. "
    explanation += f"Readings: {stall.readings}. {advice}"
    if line := stall.last_line.strip():
        explanation += f"\nIts last line is `{line}`"
    if stall.reason == "working":
        return Finding(id, "stall", "info", title, explanation)
    fix = Fix(
        "Take its stacks", f"`trainmedic stacks {run.id}` shows where each process is.", "manual"
    )
    values: dict[str, Value] = {}
    if (stacks := last_stacks(run)) and stacks.time > stall.since:
        explanation += f"\n{stacks.text}"
        if stacks.odd:
            title = f"{title}: {_who_differs(stacks.odd)}"
            values["differs"] = ", ".join(stacks.odd)
    return Finding(id, "stall", "warning", title, explanation, fixes=(fix,), values=values)


def _who_differs(names: list[str]) -> str:
    first, more = names[0], len(names) - 1
    return f"{first} and {count(more, 'other')} differ" if more else f"{first} differs"


def left_behind(run: Run) -> list[Finding]:
    if not (left := leftovers(run)):
        return []
    listed = "\n".join(f"{process.pid} {process.command()[:100]}" for process in left[:10]).replace(
        "```", ""
    )
    fix = Fix("End them", f"`trainmedic stop {run.id}` ends these, and nothing else.", "manual")
    title = f"The run left {count(len(left), 'process', 'processes')} behind"
    return [
        Finding(
            LEFTOVERS,
            "resources",
            "warning",
            title,
            f"They may still hold GPU memory.\n```\n{listed}\n```",
            fixes=(fix,),
            source="run",
            values={"processes": len(left)},
        )
    ]
