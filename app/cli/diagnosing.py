"""`diagnose`."""

import sys
from argparse import Namespace
from pathlib import Path

from ...launcher.reports import Report, diagnose_log
from ...triage.findings import has_error
from ...triage.source import read_file, read_stream
from .as_json import report_json
from .as_text import findings_text
from .output import ALL_IS_WELL, FOUND_A_FAULT, Output


def diagnose(arguments: Namespace, output: Output) -> int:
    if arguments.file == "-":
        excerpt = read_stream(sys.stdin.buffer, "Standard input")
    else:
        excerpt = read_file(Path(arguments.file))
    return print_report(diagnose_log(excerpt), output, "No failure found in this log.")


def print_report(report: Report, output: Output, if_empty: str) -> int:
    if output.as_json:
        output.json(report_json(report))
    else:
        output.text(findings_text(report.findings, report.settings) or if_empty)
    return FOUND_A_FAULT if has_error(report.findings) else ALL_IS_WELL
