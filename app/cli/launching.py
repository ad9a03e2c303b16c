"""`check`, `run` and `fix`."""

import getpass
import re
import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from ...launcher import checks
from ...launcher.adapter import working_folder
from ...launcher.environment import require_startable
from ...launcher.frameworks import framework_of, frameworks
from ...launcher.reports import Report, diagnose_run
from ...launcher.runs.launch import Launch, cloned, fix_launch, start
from ...launcher.runs.record import Run
from ...launcher.runs.store import RunStore
from ...launcher.settings import Settings, parse_gpus, parse_variables, with_interpreter
from ...launcher.withheld import MissingSecret
from ...triage.errors import UserError
from ...triage.findings import Finding, Fix, has_error
from .. import wording
from .as_json import report_json
from .as_text import findings_text, fix_text
from .diagnosing import print_report
from .output import ALL_IS_WELL, FOUND_A_FAULT, Output
from .watching import follow, print_run


def check(arguments: Namespace, output: Output) -> int:
    if not arguments.command:
        raise UserError("Give the command to check after --.")
    settings = _edited(Settings(arguments.command, working_folder()), arguments)
    findings = checks.check(settings, machine=not arguments.settings_only)
    if arguments.settings_only:
        findings += checks.missing_software(settings)
    return print_report(Report(findings, settings), output, "None of the checks found a fault.")


def run(arguments: Namespace, output: Output) -> int:
    sources = [arguments.demo is not None, arguments.original is not None, bool(arguments.command)]
    if sum(sources) != 1:
        raise UserError("Give one of --demo, --from RUN, or a command after --.")
    if arguments.demo is not None:
        demo = frameworks()["demo"]
        if arguments.demo not in demo.presets:
            raise UserError(f"The demos are {', '.join(demo.presets)}; not {arguments.demo!r}.")
        settings = demo.new_settings(arguments.demo)
    elif arguments.original is not None:
        settings = cloned(RunStore().find(arguments.original).settings)
    else:
        settings = Settings(arguments.command, working_folder())
    return _launch(Launch(_edited(settings, arguments), arguments.name), arguments, output)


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
    if chosen.safety != "safe" and not arguments.trust and not _confirmed(output):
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


def _confirmed(output: Output) -> bool:
    if not sys.stdin.isatty():
        return False
    output.note("Apply it and start again? [y/N]")
    return sys.stdin.readline().strip().lower() in {"y", "yes"}


def _edited(settings: Settings, arguments: Namespace) -> Settings:
    changes: dict[str, str | None] = {}
    for assignment in arguments.set:
        if not re.match(r"[+-]{0,2}[A-Za-z_][^=\s]*=", assignment):
            raise UserError(f"--set takes OPTION=VALUE, not {assignment!r}.")
        name, _, changes[name] = assignment.partition("=")
    if python := arguments.interpreter:
        settings = with_interpreter(
            settings, str(Path(python).absolute()) if "/" in python else python
        )
    return replace(
        settings,
        command=framework_of(settings.command).with_options(settings.command, changes),
        folder=settings.folder if arguments.folder is None else arguments.folder,
        env={**settings.env, **parse_variables(arguments.env)},
        gpus=settings.gpus if arguments.gpus is None else parse_gpus(arguments.gpus) or (),
    )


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
