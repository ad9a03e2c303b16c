"""Waits for a run to end, and prints its log meanwhile."""

from collections.abc import Iterator

from ...launcher.actions.history import attend_to_runs, next_attempt
from ...launcher.host.appended_lines import AppendedLines
from ...launcher.runs.log_secrets import learn_secrets
from ...launcher.runs.problems import divergence_of
from ...launcher.runs.record import Run
from .output import Output


def until_its_end(run: Run) -> Iterator[Run]:
    """Yields the run whenever its folder may have changed, and last as it has ended."""
    from ...launcher.host.folder_watch import FolderWatch  # slow to load

    with FolderWatch(run.folder) as folder:
        while True:
            if not run.state.supervisor.is_alive():
                attend_to_runs()
            run = Run.load(run.folder)
            yield run
            if not run.is_live:
                return
            folder.wait()


def follow(run: Run, output: Output | None) -> Run:
    """Waits for the run to end, printing its log if there is an output that somebody reads."""
    lines, latest = AppendedLines(run.log), run
    for latest in until_its_end(run):
        if output and output.is_read:
            print_new(run, lines, output, is_final=not latest.is_live)
    return latest


def follow_with_retries(run: Run, output: Output | None) -> Run:
    run = follow(run, output)
    while retry := next_attempt(run):
        run = follow(retry, output)
    return run


def has_ended_well(run: Run) -> bool:
    """A run that is to stop on NaN has not, even if it finished before it could be stopped."""
    return run.status == "succeeded" and not (
        run.policy.stops_on_nan and divergence_of(run.problems)
    )


def print_new(run: Run, lines: AppendedLines, output: Output, *, is_final: bool) -> None:
    from ...triage.reading.screen_text import screen_texts  # slow to load

    for text in screen_texts(lines.read_new(is_final=is_final)):
        learn_secrets(run.log)
        output.screen_text(text)
        if not output.is_read:
            return
