"""Findings about a run that its log cannot give: a stall, a full disk, processes left behind."""

import time

from ...triage.findings import Finding, Fix
from ...triage.numbers import count
from ..small_files import read_small
from .handing_over import UNREACHABLE_FILE
from .helping import is_disk_full
from .notices import notices
from .record import Run
from .stalls import Reason, recorded_stall
from .stop import leftovers

LEFTOVERS = "leftovers"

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
    "working": ("It is quiet, but working", "This looks like a long step, and no stall."),
}


def conditions(run: Run) -> list[Finding]:
    found = notices(run)
    if run.status == "running" and (stall := recorded_stall(run.folder)):
        title, advice = _STALLS[stall.reason]
        since = time.strftime("%H:%M:%S", time.localtime(stall.since))
        pace = (
            f"Its longest silence before was {stall.pace_seconds:.0f} s. "
            if stall.pace_seconds
            else ""
        )
        line = f"\nIts last line is `{stall.last_line.strip()}`" if stall.last_line.strip() else ""
        explanation = (
            f"It has shown no progress since {since}. {pace}Readings: {stall.readings}. "
            f"{advice}{line}"
        )
        fixes = (
            Fix(
                "Take its stacks",
                f"`trainmedic stacks {run.id}` shows where each process is.",
                "manual",
            ),
        )
        is_healthy = stall.reason == "working"
        found.append(
            Finding(
                f"stall-{stall.reason}",
                "stall",
                "info" if is_healthy else "warning",
                title,
                explanation,
                fixes=() if is_healthy else fixes,
            )
        )
    if run.is_live and (why := read_small(run.folder / UNREACHABLE_FILE)):
        explanation = f"{why} The job may well go on. Trainmedic keeps trying, and loses no line."
        found.append(
            Finding(
                "cluster-unreachable",
                "communication",
                "warning",
                "The cluster does not answer",
                explanation,
            )
        )
    elif run.status == "stopped" and (run.folder / UNREACHABLE_FILE).exists():
        explanation = (
            f"The cluster did not answer. Run `ray job stop trainmedic-{run.id}` once it does."
        )
        found.append(
            Finding(
                "cluster-unreachable",
                "communication",
                "warning",
                "The job may still be running",
                explanation,
            )
        )
    if (
        run.state.ending.was_disk_full
        if run.state.ending
        else run.is_live and is_disk_full(run.folder)
    ):
        explanation = (
            f"Lines of its log and readings may be missing. `{run.folder}` is on that disk."
        )
        found.append(
            Finding(
                "full-disk", "disk", "warning", "The disk of the run's log ran full", explanation
            )
        )
    return found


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
        )
    ]
