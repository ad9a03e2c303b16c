"""Waits for a run to end, and prints its log meanwhile."""

from ...launcher.actions.history import attend_to_runs, next_attempt
from ...launcher.host.appended_lines import AppendedLines
from ...launcher.runs.record import Run
from ...triage.reading.prefixes import as_on_screen
from .output import Output


def follow(run: Run, output: Output | None) -> Run:
    """Waits for the run to end, printing its log if there is an output."""
    from ...launcher.host.folder_watch import FolderWatch  # slow to load

    lines = AppendedLines(run.log)
    with FolderWatch(run.folder) as folder:
        while True:
            if not run.state.supervisor.is_alive():
                attend_to_runs()
            run = Run.load(run.folder)
            if output:
                print_new(lines, output, is_final=not run.is_live)
            if not run.is_live:
                return run
            folder.wait()


def follow_with_retries(run: Run, output: Output | None) -> Run:
    run = follow(run, output)
    while retry := next_attempt(run):
        run = follow(retry, output)
    return run


def print_new(lines: AppendedLines, output: Output, *, is_final: bool) -> None:
    for block in lines.read_new(is_final=is_final):
        texts = block.decode(errors="replace").removesuffix("\n").split("\n")
        output.text("\n".join(map(as_on_screen, texts)))
