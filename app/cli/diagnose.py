"""Implements `diagnose`."""

import sys
from argparse import Namespace
from functools import partial
from pathlib import Path

from ...launcher.actions.public_json import report_json
from ...launcher.diagnosis.of_log import Report, diagnose_log
from ...launcher.diagnosis.own_signatures import catalogue
from ...launcher.runs.log_secrets import learn_secrets
from ...triage.reading.files import Excerpt, read_stream
from ...triage.reading.folders import read_path
from ..text import wording
from .as_text import findings_text
from .output import Output, exit_status


def diagnose(arguments: Namespace, output: Output) -> int:
    picked = None
    if arguments.project is not None or arguments.interpreter is not None:
        from ...launcher.diagnosis.picked import pick  # slow to load

        picked = pick(arguments.project, arguments.interpreter)
    excerpts = read_given_log(arguments.file)
    report = diagnose_log(*excerpts, picked=picked)
    if arguments.markdown:
        from ..text.markdown_report import log_markdown  # slow to load, and seldom needed

        output.text(log_markdown(report, excerpts))
        return exit_status(report.findings)
    return print_report(report, output, "No failure found in this log.")


def read_given_log(name: str) -> list[Excerpt]:
    """Reads a file, a folder of logs, or standard input for `-`."""
    if name == "-":
        return [read_stream(sys.stdin.buffer, "Standard input", catalogue())]
    excerpts = read_path(Path(name), catalogue())
    learn_secrets(Path(name))
    return excerpts


def print_report(report: Report, output: Output, if_empty: str) -> int:
    if output.as_json:
        output.json(report_json(report.findings, report.settings))
    else:
        command_of = report.settings and partial(wording.fixed_command_text, report.settings)
        output.text(findings_text(report.findings, command_of) or if_empty)
    return exit_status(report.findings)
