"""`run`, `fix`, `resume` and `merge`."""

import getpass
import re
import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from ...launcher.checking import checks
from ...launcher.checking.judge import Judge
from ...launcher.checking.mending import plan_fix_all
from ...launcher.environment import require_startable
from ...launcher.public_json import report_json, run_json
from ...launcher.reports import Report
from ...launcher.runs.diagnosing import diagnose_run
from ...launcher.runs.launch import Launch, fix_launch, resume_launch, start
from ...launcher.runs.record import Care, Run
from ...launcher.runs.sweeps import SweepRefused, members_of
from ...launcher.settings import (
    Settings,
    require_known,
)
from ...launcher.withheld import MissingSecret
from ...triage.errors import UserError
from ...triage.findings import Finding, Fix, has_error
from .. import wording
from .as_text import findings_text, fix_text
from .diagnosing import print_report
from .following import follow_with_retries
from .given_settings import given_settings
from .output import ALL_IS_WELL, FOUND_A_FAULT, Output
from .run_views import find, print_run, table_text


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
    care = Care(
        gpu_count=arguments.gpu_count,
        retries=arguments.retries,
        stall_minutes=arguments.stop_if_stalled,
    )
    launch = Launch(settings, arguments.name, care=care)
    return (
        _sweep(launch, arguments, output) if arguments.sweep else _launch(launch, arguments, output)
    )


def _sweep(launch: Launch, arguments: Namespace, output: Output) -> int:
    grid: dict[str, list[str]] = {}
    for text in arguments.sweep:
        name, equals, values = text.partition("=")
        if not equals or not name or not all(listed := re.split(r",(?![^\[{]*[\]}])", values)):
            raise UserError(f"--sweep takes OPTION=A,B,C, not {text!r}.")
        grid[name] = listed
    try:
        members = members_of(
            replace(launch, care=replace(launch.care, is_forced=arguments.force)), grid
        )
    except SweepRefused as refusal:
        output.error(f"{refusal} Add --force to queue them anyway.")
        return FOUND_A_FAULT
    typed: dict[str, str] = {}
    runs = [_start(member, typed) for member in members]
    runs = [follow_with_retries(run, None) for run in runs] if arguments.wait else runs
    if output.as_json:
        output.json([run_json(run, diagnose_run(run)) for run in runs])
    else:
        output.text(table_text(runs))
    return (
        FOUND_A_FAULT
        if any(not run.is_live and run.status != "succeeded" for run in runs)
        else ALL_IS_WELL
    )


def resume(arguments: Namespace, output: Output) -> int:
    return _launch(resume_launch(find(arguments.run)), arguments, output)


def _with_all_fixed(settings: Settings, arguments: Namespace, output: Output) -> Settings:
    judge = Judge("machine")
    plan = plan_fix_all(settings, judge, arguments.lock)
    ticked: set[str] = set()
    for step in plan.steps:
        output.note(f"Fix: {fix_text(step)}")
        if step.safety == "safe" or arguments.trust or output.confirms("Apply it?"):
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
    failed = find(arguments.run)
    finding, chosen = _choose_fix(failed, arguments.pick)
    launch = fix_launch(failed, finding, chosen)
    output.text(f"{finding.title}\n  Fix: {fix_text(chosen)}\n")
    if arguments.dry_run:
        if output.as_json:
            output.json(report_json([replace(finding, fixes=(chosen,))], failed.settings))
        else:
            output.text(wording.command_text(launch.settings))
        return ALL_IS_WELL
    if (
        chosen.safety != "safe"
        and not arguments.trust
        and not output.confirms("Apply it and start again?")
    ):
        raise UserError(f"This fix is marked {chosen.safety}, and was not applied. Add --trust.")
    return _launch(launch, arguments, output)


def _choose_fix(failed: Run, pick: int | None) -> tuple[Finding, Fix]:
    findings = diagnose_run(failed)
    if failed.status not in {"failed", "lost"}:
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


def _launch(launch: Launch, arguments: Namespace, output: Output) -> int:
    is_queued = (
        arguments.queue
        or launch.care.is_queued
        or getattr(arguments, "gpu_count", None) is not None
    )
    launch = replace(
        launch, care=replace(launch.care, is_queued=is_queued, is_forced=arguments.force)
    )
    if not launch.settings.ray_address:
        require_startable(launch.settings)
    findings = checks.examine(launch.settings, is_queued=is_queued).findings
    if has_error(findings) and not arguments.force:
        status = print_report(Report(findings, launch.settings), output, "")
        output.note("\nNot started. Add --force to start it anyway.")
        return status
    if noted := [
        item for item in findings if item.id != "start" or arguments.wait or output.as_json
    ]:
        output.note(findings_text(noted) + "\n")
    started = _start(launch, {})
    if not arguments.wait:
        print_run(started, output)
        return ALL_IS_WELL
    output.note(f"Started {started.name} ({started.id}). Ctrl+C stops waiting, not the run.")
    ended = follow_with_retries(started, None if output.as_json else output)
    print_run(ended, output)
    return ALL_IS_WELL if ended.status == "succeeded" else FOUND_A_FAULT


def _start(launch: Launch, typed: dict[str, str]) -> Run:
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
