"""`show`, `logs`, `watch`, `metrics` and `gpus`."""

import sys
import time
from argparse import Namespace

from ...launcher.public_json import SCHEMA
from ...launcher.runs.appended import AppendedLines
from ...launcher.runs.record import Run
from ...launcher.runs.samples import last_samples, read_header
from ...launcher.runs.store import RunStore
from ...triage.numbers import size
from .as_text import aligned
from .following import follow, print_new
from .output import ALL_IS_WELL, FOUND_A_FAULT, Output, exit_status
from .run_views import all_findings, find, print_run, run_text

_WATCH_SECONDS = 1.0
_CLEAR_SCREEN = "\x1b[H\x1b[J"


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
        print_new(AppendedLines(run.log), output, is_final=True)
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
