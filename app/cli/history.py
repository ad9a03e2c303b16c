"""Implements `list`, `rename`, `note`, `delete` and `compare`."""

from argparse import Namespace

from ...launcher.actions.history import annotate_run, attend_to_runs, listed_run_json, rename_run
from ...launcher.actions.public_json import SCHEMA, run_json
from ...launcher.runs.record import Run
from ...launcher.runs.store import RunStore, matches
from .as_text import aligned
from .output import ALL_IS_WELL, Output
from .run_views import table_text


def list_runs(arguments: Namespace, output: Output) -> int:
    attend_to_runs()
    everything, problems = RunStore().listing()
    runs = [run for run in everything if matches(run, arguments.words)]
    for problem in problems:
        output.note(f"trainmedic: skipped a run. {problem}")
    if output.as_json:
        output.json(list(map(listed_run_json, runs)), is_compact=len(runs) > 100)
    elif runs:
        output.text(table_text(runs))
    else:
        output.text(
            "No run matches." if everything else "No runs yet. Try: trainmedic run --demo --wait"
        )
    return ALL_IS_WELL


def rename(arguments: Namespace, output: Output) -> int:
    return _said(rename_run(RunStore().find(arguments.run), arguments.name), "renamed", output)


def note(arguments: Namespace, output: Output) -> int:
    return _said(annotate_run(RunStore().find(arguments.run), arguments.text), "annotated", output)


def delete(arguments: Namespace, output: Output) -> int:
    store = RunStore()
    store.delete(run := store.find(arguments.run))
    return _said(run, "deleted, and its checkpoints are untouched", output)


def _said(run: Run, what: str, output: Output) -> int:
    if output.as_json:
        output.json(run_json(run, ()))
    else:
        output.text(f"{run.name} ({run.id}) is {what}.")
    return ALL_IS_WELL


def compare(arguments: Namespace, output: Output) -> int:
    from ...launcher.diagnosis.comparison import differences  # slow to load

    runs = list(map(RunStore().find, arguments.runs))
    rows = differences(runs)
    if output.as_json:
        output.json({"schema": SCHEMA, "runs": [run.id for run in runs], "differences": rows})
    else:
        table = [
            ("", *(run.name for run in runs)),
            *((name, *(value or "-" for value in values)) for name, values in rows.items()),
        ]
        output.text(aligned(table) if rows else "Nothing that is recorded differs.")
    return ALL_IS_WELL
