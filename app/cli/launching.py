"""`run` and `fix`."""

import getpass
import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from ...launcher.checking import checks
from ...launcher.checking.judge import Judge
from ...launcher.checking.mending import plan_fix_all
from ...launcher.environment import require_startable
from ...launcher.reports import Report, diagnose_run
from ...launcher.runs.launch import Launch, fix_launch, start
from ...launcher.runs.record import Run
from ...launcher.runs.store import RunStore
from ...launcher.settings import (
    Settings,
    require_known,
)
from ...launcher.withheld import MissingSecret
from ...triage.errors import UserError
from ...triage.findings import Finding, Fix, has_error
from .. import wording
from .as_json import report_json
from .as_text import findings_text, fix_text
from .diagnosing import print_report
from .given_settings import given_settings
from .output import ALL_IS_WELL, FOUND_A_FAULT, Output
from .watching import follow, print_run


def run(arguments: Namespace, output: Output) -> int:
    settings, notes = given_settings(arguments)
    require_known(settings)
    is_provided_for = arguments.setup or arguments.interpreter or arguments.force
    if (sourced := [item for item in notes if item.id == "skipped-source"]) and not is_provided_for:
        raise UserError(
            "The script changes its environment on line "
            f"{sourced[0].evidence and sourced[0].evidence.line}, which an import skips "
            f"(`{sourced[0].evidence and sourced[0].evidence.text}`). Give --setup or "
            "--interpreter in its place, or run it as it is: "
            f"trainmedic run -- bash {arguments.script}"
        )
    if notes:
        output.note(findings_text(notes) + "\n")
    settings = replace(settings, trusted="all")  # the user is about to run it
    if arguments.fix_all:
        settings = _with_all_fixed(settings, arguments, output)
    return _launch(Launch(settings, arguments.name), arguments, output)


def _with_all_fixed(settings: Settings, arguments: Namespace, output: Output) -> Settings:
    judge = Judge("machine")
    plan = plan_fix_all(settings, judge, arguments.lock)
    ticked: set[str] = set()
    for step in plan.steps:
        output.note(f"Fix: {fix_text(step)}")
        if step.safety == "safe" or arguments.trust or _confirmed("Apply it?", output):
            ticked.add(step.title)
    if len(ticked) < len(plan.steps):
        output.note("Changes to training were left out. Add --trust to allow them.\n")
        plan = plan_fix_all(settings, judge, arguments.lock, ticked)
    return plan.settings


def merge(arguments: Namespace, output: Output) -> int:
    from ...launcher.checkpoints.merging import merge_launch  # slow to load
    from ...triage.checkpoints.inspection import inspect

    launch = merge_launch(inspect(Path(arguments.path)), arguments.interpreter, arguments.folder)
    return _launch(launch, arguments, output)


def fix(arguments: Namespace, output: Output) -> int:
    failed = RunStore().find(arguments.run)
    finding, chosen = _choose_fix(failed, arguments.pick)
    launch = fix_launch(failed, finding, chosen)
    output.text(f"{finding.title}\n  Fix: {fix_text(chosen)}\n")
    if arguments.dry_run:
        if output.as_json:
            output.json(report_json(Report((replace(finding, fixes=(chosen,)),), failed.settings)))
        else:
            output.text(wording.command_text(launch.settings))
        return ALL_IS_WELL
    if (
        chosen.safety != "safe"
        and not arguments.trust
        and not _confirmed("Apply it and start again?", output)
    ):
        raise UserError(f"This fix is marked {chosen.safety}, and was not applied. Add --trust.")
    return _launch(launch, arguments, output)


def _choose_fix(failed: Run, pick: int | None) -> tuple[Finding, Fix]:
    findings = diagnose_run(failed)
    if not findings:
        raise UserError(
            f"{failed.name} has not failed ({failed.status}), so there is nothing to fix."
        )
    offered = [(finding, item) for finding in findings for item in finding.fixes]
    advice = f"`trainmedic show {failed.id}` says what to do."
    if pick is None:
        if automatic := [pair for pair in offered if pair[1].safety != "manual"]:
            return automatic[0]
        raise UserError(f"No fix for this failure can be applied for you. {advice}")
    if not 1 <= pick <= len(offered):
        raise UserError(f"There is no fix {pick}; this run has {len(offered)}.")
    if offered[pick - 1][1].safety == "manual":
        raise UserError(f"Fix {pick} must be done by hand. {advice}")
    return offered[pick - 1]


def _confirmed(question: str, output: Output) -> bool:
    if not sys.stdin.isatty():
        return False
    output.note(f"{question} [y/N]")
    return sys.stdin.readline().strip().lower() in {"y", "yes"}


def _launch(launch: Launch, arguments: Namespace, output: Output) -> int:
    require_startable(launch.settings)
    findings = checks.check(launch.settings)
    if has_error(findings) and not arguments.force:
        status = print_report(Report(findings, launch.settings), output, "")
        output.note("\nNot started. Add --force to start it anyway.")
        return status
    if findings:
        output.note(findings_text(findings) + "\n")
    started = _start(launch)
    if not arguments.wait:
        print_run(started, output)
        return ALL_IS_WELL
    output.note(f"Started {started.name} ({started.id}). Ctrl+C stops waiting, not the run.")
    ended = follow(started, None if output.as_json else output)
    print_run(ended, output)
    return ALL_IS_WELL if ended.status == "succeeded" else FOUND_A_FAULT


def _start(launch: Launch) -> Run:
    typed: dict[str, str] = {}
    while True:
        try:
            return start(launch, typed)
        except MissingSecret as missing:
            if not sys.stdin.isatty() or missing.name in typed:
                raise
            try:
                typed[missing.name] = getpass.getpass(f"{missing.name}: ")
            except EOFError:
                raise missing from None
