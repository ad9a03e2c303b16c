"""`list`, `rename`, `note`, `delete` and `compare`."""

from argparse import Namespace
from contextlib import suppress
from typing import Any

from ...launcher.public_json import SCHEMA, run_json
from ...launcher.runs.record import Run
from ...launcher.runs.store import RunStore, matches
from ...launcher.storage import read_record, write_record
from ...triage.errors import UserError
from .as_text import aligned
from .output import ALL_IS_WELL, Output
from .run_views import attend_to_runs, table_text

_KEPT_FINDINGS = "findings.json"


def list_runs(arguments: Namespace, output: Output) -> int:
    attend_to_runs()
    everything, problems = RunStore().listing()
    runs = [run for run in everything if matches(run, arguments.words)]
    for problem in problems:
        output.note(f"trainmedic: skipped a run. {problem}")
    if output.as_json:
        output.json(list(map(_listed, runs)), is_compact=len(runs) > 100)
    else:
        output.text(
            table_text(runs)
            if runs
            else "No run matches."
            if everything
            else "No runs yet. Try: trainmedic run --demo --wait"
        )
    return ALL_IS_WELL


def _listed(run: Run) -> dict[str, Any]:
    """A failed run is diagnosed once; `show` looks again."""
    if run.status in {"succeeded", "stopped"}:
        return run_json(run, ())
    with suppress(UserError, KeyError):
        if not run.is_live:
            return run_json(run, ()) | read_record(run.folder / _KEPT_FINDINGS)["kept"]
    from ...launcher.runs.conditions import LEFTOVERS  # slow to load
    from ...launcher.runs.diagnosing import diagnose_run

    findings = diagnose_run(run)
    listed = run_json(run, findings)
    with suppress(OSError):
        if run.state.ending and all(finding.id != LEFTOVERS for finding in findings):
            write_record(
                run.folder / _KEPT_FINDINGS,
                {"kept": {key: listed[key] for key in ("findings", "fix_outcome")}},
            )
    return listed


def rename(arguments: Namespace, output: Output) -> int:
    if not arguments.name.strip() or arguments.name == "last":
        raise UserError("A run's name can be neither empty nor `last`.")
    return _said(
        RunStore().find(arguments.run).amend(name=arguments.name.strip()), "renamed", output
    )


def note(arguments: Namespace, output: Output) -> int:
    return _said(RunStore().find(arguments.run).amend(note=arguments.text), "annotated", output)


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
    from ...launcher.runs.history import differences  # slow to load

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
