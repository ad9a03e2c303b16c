"""Implements `logs`."""

from argparse import Namespace

from ...launcher.actions.history import find_run
from ...launcher.host.appended_lines import AppendedLines
from ...launcher.runs.companion_states import companion_log
from ...launcher.settings.companion_views import companion_named
from .follow import print_new, until_its_end
from .output import ALL_IS_WELL, Output


def logs(arguments: Namespace, output: Output) -> int:
    run = find_run(arguments.run)
    log = run.log
    if arguments.companion is not None:
        log = companion_log(run.folder, companion_named(run.settings, arguments.companion).name)
    lines = AppendedLines(log)
    if not arguments.follow:
        print_new(run, lines, output, is_final=True)
        return ALL_IS_WELL
    for latest in until_its_end(run):
        print_new(run, lines, output, is_final=not latest.is_live)
        if not output.is_read:
            break
    return ALL_IS_WELL
