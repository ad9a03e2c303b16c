"""`show`, `logs`, `watch`, `metrics` and `gpus`."""

import sys
import time
from argparse import Namespace

from ...launcher.public_json import SCHEMA, run_json
from ...launcher.runs.appended import AppendedLines
from ...launcher.runs.record import Run
from ...launcher.runs.samples import last_samples, read_header
from ...launcher.runs.store import RunStore
from ...triage.decoration import as_on_screen
from ...triage.findings import Finding
from ...triage.numbers import size
from .as_text import aligned
from .output import ALL_IS_WELL, FOUND_A_FAULT, Output, exit_status
from .run_views import attend_to_runs, run_text

_WATCH_SECONDS = 1.0
_CLEAR_SCREEN = "\x1b[H\x1b[J"


def find(reference: str) -> Run:
    attend_to_runs()
    return RunStore().find(reference)


def all_findings(run: Run) -> tuple[Finding, ...]:
    from ...launcher.logs.log_file import LogFile  # these are slow to load
    from ...launcher.metrics.collecting import Collector
    from ...launcher.metrics.health import alerts
    from ...launcher.runs.diagnosing import diagnose_run

    log = LogFile(run.log)
    log.refresh()
    health = alerts(*Collector(run.log, run).read(run), log.evidence_at)
    return (*diagnose_run(run), *(alert.finding for alert in health))


def show(arguments: Namespace, output: Output) -> int:
    run = find(arguments.run)
    if not arguments.markdown:
        return exit_status(print_run(run, output))
    from ..markdown_report import run_report  # slow to load

    findings = all_findings(run)
    output.text(run_report(run, findings))
    return exit_status(findings)


def logs(arguments: Namespace, output: Output) -> int:
    run = find(arguments.run)
    if arguments.follow:
        follow(run, output)
    else:
        _print_new(AppendedLines(run.log), output, is_final=True)
    return ALL_IS_WELL


def watch(arguments: Namespace, output: Output) -> int:
    run, shown = find(arguments.run), ""
    while run.is_live:
        if (text := _status(run)) != shown and not output.as_json:
            sys.stdout.write(_CLEAR_SCREEN if sys.stdout.isatty() else "")
            output.text(shown := text)
        time.sleep(_WATCH_SECONDS)
        run = find(run.id)
    print_run(run, output)
    return ALL_IS_WELL if run.status == "succeeded" else FOUND_A_FAULT


def _status(run: Run) -> str:
    from ...launcher.runs.conditions import conditions
    from ..gpu_wording import CARD_COLUMNS, card_row

    rows = [run_text(run, tuple(conditions(run)))]
    header, samples = read_header(run.folder), last_samples(run.folder, 1)
    if header and header.cards and samples:
        rows.append(aligned([CARD_COLUMNS, *map(card_row, header.cards, samples[0].gpus)], 2))
    elif samples:
        rows.append(
            f"  CPU {samples[0].cpu_percent or 0:.0f}%, RAM {size(samples[0].ram_bytes)}, no GPU"
        )
    return "\n".join(rows)


def metrics(arguments: Namespace, output: Output) -> int:
    from ...launcher.metrics.collecting import Collector
    from ...launcher.metrics.exporting import as_csv

    run = find(arguments.run)
    found = Collector(run.log, run).read(run)[0]
    output.verbatim(
        as_csv(
            {
                name: series
                for name, series in found.items()
                if all(word in name for word in arguments.words)
            }
        )
    )
    return ALL_IS_WELL


def gpus(arguments: Namespace, output: Output) -> int:
    from dataclasses import asdict

    from ...launcher.gpu_watch import tenants
    from ...launcher.gpus import snapshot
    from ..gpu_wording import CARD_COLUMNS, TENANT_COLUMNS, card_row, tenant_row

    states, why_none = snapshot()
    processes = tenants(states, RunStore().attended())
    if output.as_json:
        cards = [{**asdict(state.card), "reading": asdict(state.reading)} for state in states]
        listed = [item._asdict() | {"run": item.run and item.run.id} for item in processes]
        output.json({"schema": SCHEMA, "gpus": cards, "processes": listed, "why_none": why_none})
    else:
        output.text(
            why_none
            or aligned([CARD_COLUMNS, *(card_row(state.card, state.reading) for state in states)])
        )
        if processes:
            output.text("\n" + aligned([TENANT_COLUMNS, *map(tenant_row, processes)]))
    return ALL_IS_WELL


def print_run(run: Run, output: Output) -> tuple[Finding, ...]:
    findings = all_findings(run)
    if output.as_json:
        output.json(run_json(run, findings))
    else:
        output.text(run_text(run, findings))
    return findings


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
                _print_new(lines, output, is_final=not run.is_live)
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


def _print_new(lines: AppendedLines, output: Output, *, is_final: bool) -> None:
    for block in lines.read_new(is_final=is_final):
        texts = block.decode(errors="replace").removesuffix("\n").split("\n")
        output.text("\n".join(map(as_on_screen, texts)))
