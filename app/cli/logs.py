"""Implements `logs`."""

from argparse import Namespace

from ...launcher.actions.history import find_run
from ...launcher.host.appended_lines import AppendedLines
from .follow import follow, print_new
from .output import ALL_IS_WELL, Output


def logs(arguments: Namespace, output: Output) -> int:
    run = find_run(arguments.run)
    if arguments.follow:
        follow(run, output)
    else:
        print_new(AppendedLines(run.log), output, is_final=True)
    return ALL_IS_WELL
