"""`list`, `show`, `stop` and `logs`."""

from argparse import Namespace

from ...launcher.reports import diagnose_run
from ...launcher.runs import stop as stopping
from ...launcher.runs.appended import AppendedLines
from ...launcher.runs.record import Run
from ...launcher.runs.store import RunStore
from ...launcher.runs.watching import FolderWatch
from ...triage.decoration import as_on_screen
from ...triage.findings import Finding
from ..markdown_report import run_report
from .output import ALL_IS_WELL, Output, exit_status
from .run_views import run_json, run_text, table_text


def list_runs(arguments: Namespace, output: Output) -> int:
    runs, problems = RunStore().listing()
    for problem in problems:
        output.note(f"trainmedic: skipped a run. {problem}")
    if output.as_json:
        output.json([run_json(run, diagnose_run(run)) for run in runs])
    else:
        output.text(table_text(runs) if runs else "No runs yet. Try: trainmedic run --demo --wait")
    return ALL_IS_WELL


def show(arguments: Namespace, output: Output) -> int:
    run = RunStore().find(arguments.run)
    if not arguments.markdown:
        return exit_status(print_run(run, output))
    findings = diagnose_run(run)
    output.text(run_report(run, findings))
    return exit_status(findings)


def stop(arguments: Namespace, output: Output) -> int:
    print_run(stopping.stop(RunStore().find(arguments.run)), output)
    return ALL_IS_WELL


def logs(arguments: Namespace, output: Output) -> int:
    run = RunStore().find(arguments.run)
    if arguments.follow:
        follow(run, output)
    else:
        _print_new(AppendedLines(run.log), output, is_final=True)
    return ALL_IS_WELL


def print_run(run: Run, output: Output) -> tuple[Finding, ...]:
    findings = diagnose_run(run)
    if output.as_json:
        output.json(run_json(run, findings))
    else:
        output.text(run_text(run, findings))
    return findings


def follow(run: Run, output: Output | None) -> Run:
    """Waits for the run to end, printing its log if there is an output."""
    lines = AppendedLines(run.log)
    with FolderWatch(run.folder) as watch:
        while True:
            run = Run.load(run.folder)
            if output:
                _print_new(lines, output, is_final=run.status != "running")
            if run.status != "running":
                return run
            watch.wait()


def _print_new(lines: AppendedLines, output: Output, *, is_final: bool) -> None:
    for block in lines.read_new(is_final=is_final):
        texts = block.decode(errors="replace").removesuffix("\n").split("\n")
        output.text("\n".join(map(as_on_screen, texts)))
