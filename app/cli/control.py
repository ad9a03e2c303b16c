"""Implements `stop`, `stacks`, `queue` and `config`."""

from argparse import Namespace
from dataclasses import asdict

from ...launcher.actions.history import attend_to_runs, find_run, find_sweep
from ...launcher.actions.public_json import SCHEMA
from ...launcher.host.preferences import ABOUT, preferences_or_defaults, stored_preferences
from ...launcher.runs.store import RunStore
from ...launcher.supervision import queue as waiting
from ...launcher.supervision import stop as stopping
from ...launcher.supervision.saving import is_saving
from ...launcher.supervision.stacks import as_text, take_stacks
from ...launcher.supervision.start_anyway import start_anyway
from ...triage.core.errors import UserError
from ...triage.core.numbers import count
from .as_text import aligned
from .output import ALL_IS_WELL, FOUND_A_PROBLEM, Output
from .run_views import print_run


def stop(arguments: Namespace, output: Output) -> int:
    run = find_run(arguments.run)
    if arguments.host_is_gone:
        print_run(stopping.give_up_on_host(run), output)
        return ALL_IS_WELL
    is_later = arguments.after_checkpoint
    if not is_later and run.status == "running" and is_saving(run):
        output.note(
            "It is saving a checkpoint, which stopping now would truncate. --after-checkpoint "
            "waits for it."
        )
        is_later = bool(run.output) and output.confirms("Stop after the checkpoint instead?")
    if is_later:
        stopping.stop_after_next_checkpoint(run)
        output.note("It stops once its next checkpoint is complete.")
    print_run(run if is_later else stopping.stop(run), output)
    return ALL_IS_WELL


def stacks(arguments: Namespace, output: Output) -> int:
    found = take_stacks(find_run(arguments.run))
    if output.as_json:
        listed = [
            {
                "pid": item.pid,
                "name": item.name,
                "frames": item.frames,
                "differs": item in found.odd,
            }
            for item in found.stacks
        ]
        output.json(
            {"schema": SCHEMA, "stacks": listed, "refusal": found.refusal, "file": str(found.file)}
        )
    else:
        output.text(f"{as_text(found).replace('```', '')}\nSaved in {found.file}")
    return FOUND_A_PROBLEM if found.refusal else ALL_IS_WELL


def queue(arguments: Namespace, output: Output) -> int:
    attend_to_runs()
    if arguments.move:
        reference, place = arguments.move
        if not place.isdecimal():
            raise UserError(f"A place in the queue is a number from 1, not {place!r}.")
        waiting.move(RunStore().find(reference), int(place))
    if arguments.go_on:
        waiting.go_on()
    if arguments.start_anyway:
        start_anyway(RunStore().find(arguments.start_anyway))
    if arguments.cancel_sweep:
        stopped = stopping.stop_sweep(find_sweep(arguments.cancel_sweep))
        output.note(f"Stopped {count(len(stopped), 'run')}.")
    found = waiting.Queue.load()
    rows = [(run.id, run.name, found.why_waiting(run.id)) for run in found.runs()]
    if output.as_json:
        listed = [dict(zip(("id", "name", "why"), row, strict=True)) for row in rows]
        output.json({"schema": SCHEMA, "queue": listed, "paused": found.paused})
    else:
        table = [
            ("#", "ID", "NAME", "WHY IT WAITS"),
            *((str(at), *row) for at, row in enumerate(rows, 1)),
        ]
        output.text(
            aligned(table) if rows else "The queue is empty. Add to it with: trainmedic run --queue"
        )
    return ALL_IS_WELL


def config(arguments: Namespace, output: Output) -> int:
    if arguments.name is not None:
        if arguments.value is None:
            raise UserError(f"Give a value for {arguments.name}; '' clears it.")
        preferences_or_defaults().with_text(arguments.name, arguments.value).save()
    values = asdict(stored_preferences())
    if output.as_json:
        output.json({"schema": SCHEMA, **values})
    else:
        output.text(
            "\n".join(f"{name} = {value!r}\n  {ABOUT[name]}" for name, value in values.items())
        )
    return ALL_IS_WELL
