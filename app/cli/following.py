"""Waits for a run to end, and prints its log meanwhile."""

import time

from ...launcher.runs.appended import AppendedLines
from ...launcher.runs.record import Run
from ...launcher.runs.store import RunStore
from ...triage.decoration import as_on_screen
from .output import Output
from .run_views import attend_to_runs


def follow(run: Run, output: Output | None) -> Run:
    """Waits for the run to end, printing its log if there is an output."""
    from ...launcher.runs.watching import FolderWatch  # slow to load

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
    while (run := follow(run, output)).care.retries:
        while run.state.supervisor.is_alive():  # it starts the next attempt before it exits
            time.sleep(0.05)
        if not (
            retry := next(
                (other for other in RunStore().listing().runs if other.parent == run.id), None
            )
        ):
            break
        run = retry
    return run


def print_new(lines: AppendedLines, output: Output, *, is_final: bool) -> None:
    for block in lines.read_new(is_final=is_final):
        texts = block.decode(errors="replace").removesuffix("\n").split("\n")
        output.text("\n".join(map(as_on_screen, texts)))
