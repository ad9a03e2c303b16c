"""Starts a dry run's program, and follows it until it ends or meets a limit."""

import json
import select
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Literal, TypeVar

import msgspec
import psutil

from ...resources import FOLDER
from ...triage.core.errors import UserError
from ..frameworks.dry_run_plan import DryRunPlan
from ..host.app_log import logged
from ..host.environment import find_program, launched_command
from ..settings import Settings, is_python
from ..settings.launchers import started
from . import keeper, scratch
from .events import End, Event, Progress, decode_event

DEFAULT_SECONDS = 300.0

_POLL_SECONDS = 0.1
_LOG_BYTES = 1 << 18
_MOST_MEMORY = 16 << 30
_MOST_DISK = 20 << 30

Stop = Literal["time", "memory", "disk", "cancelled"]
Wanted = TypeVar("Wanted")


@dataclass(frozen=True)
class Control:
    """Says how far a dry run may go, and lets its caller watch and cancel it."""

    seconds: float = DEFAULT_SECONDS
    has_second_stage: bool = True
    on_progress: Callable[[str], object] = lambda _: None
    is_wanted: Callable[[], bool] = lambda: True


@dataclass
class Outcome:
    events: list[Event] = field(default_factory=list[Event])
    output: str = ""  # the end of what the program printed
    stop: Stop | None = None
    exit_code: int | None = None  # only where it ended without saying so
    peak_bytes: int = 0

    def of_type(self, kind: type[Wanted]) -> list[Wanted]:
        return [event for event in self.events if isinstance(event, kind)]


def execute(settings: Settings, plan: DryRunPlan, control: Control) -> Outcome:
    """Returns once no process and no file of the dry run is left."""
    python = _interpreter(settings)
    folder = Path(tempfile.mkdtemp(prefix="tm-dry-")).resolve()
    with subprocess.Popen(
        [sys.executable, "-P", "-m", keeper.__name__, str(folder)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,  # Ctrl+C must not end it before it has cleaned up
    ) as process:
        assert process.stdin and process.stdout
        try:
            order = _prepare(settings, python, plan, control, folder)
            process.stdin.write(json.dumps(order).encode() + b"\n")  # it may hold secrets
            process.stdin.flush()
            outcome = _follow(process.pid, process.stdout, folder, control)
            with (folder / keeper.LOG).open("rb") as log:
                log.seek(max(0, log.seek(0, 2) - _LOG_BYTES))
                outcome.output = log.read().decode(errors="replace")
            return outcome
        finally:
            process.stdin.close()
            process.wait()


def _interpreter(settings: Settings) -> str:
    if not settings.pre_command.strip():
        if not settings.python:
            raise UserError("The command's interpreter is not known. Pick one for the dry run.")
        return str(find_program(settings.python, "interpreter", settings))
    # The snippet decides which one that is.
    is_named = started(settings.command) and is_python(settings.command[0])
    return settings.command[0] if is_named else settings.interpreter or "python3"


def _prepare(
    settings: Settings, python: str, plan: DryRunPlan, control: Control, folder: Path
) -> dict[str, object]:
    """Fills the scratch folder, and returns the keeper's order."""
    fields = {"scratch": str(folder), "has_second_stage": control.has_second_stage}
    (folder / "plan.json").write_text(json.dumps(plan._asdict() | fields, default=str))
    for name in ("events.jsonl", keeper.LOG):
        (folder / name).touch()
    own, ours = scratch.variables(settings, folder)
    # Ours are set again after the set-up snippet, which may have changed them.
    assignments = (f"{name}={value}" for name, value in ours.items())
    program = (python, str(FOLDER / "dry_run" / "main.py"), str(folder / "plan.json"))
    command = launched_command(replace(settings, command=("env", *assignments, *program)))
    return {"command": command, "folder": settings.folder, "env": own | ours}


def _follow(keeper_pid: int, answers: IO[bytes], folder: Path, control: Control) -> Outcome:
    outcome, deadline = Outcome(), time.monotonic() + control.seconds
    most_memory = min(_MOST_MEMORY, psutil.virtual_memory().available // 2)
    free = psutil.disk_usage(str(folder)).free
    least_free = max(free - _MOST_DISK, free // 2)  # live runs may need the rest
    with (folder / "events.jsonl").open("rb") as events:
        while True:
            has_exited = bool(select.select([answers], [], [], _POLL_SECONDS)[0])
            _read_events(events, outcome, control)
            outcome.peak_bytes = max(outcome.peak_bytes, _memory(keeper_pid))
            if outcome.of_type(End):
                return outcome
            if has_exited:
                outcome.exit_code = int(answers.readline() or 1)
                return outcome
            limits: dict[Stop, bool] = {
                "cancelled": not control.is_wanted(),
                "time": time.monotonic() > deadline,
                "memory": outcome.peak_bytes > most_memory,
                "disk": psutil.disk_usage(str(folder)).free < least_free,
            }
            for name, is_reached in limits.items():
                if is_reached:
                    outcome.stop = name
                    return outcome


def _read_events(file: IO[bytes], outcome: Outcome, control: Control) -> None:
    for line in file.readlines():
        if not line.endswith(b"\n"):  # it is still being written
            file.seek(-len(line), 1)
            return
        with logged("read an event of a dry run", msgspec.DecodeError):
            event = decode_event(line)
            if isinstance(event, Progress) and event not in outcome.events:
                control.on_progress(event.text)
            outcome.events.append(event)


def _memory(keeper_pid: int) -> int:
    """Returns the largest process's memory, since forked workers share most of theirs."""
    sizes = [0]
    with suppress(psutil.Error):
        for child in psutil.Process(keeper_pid).children(recursive=True):
            sizes.append(child.memory_info().rss)
    return max(sizes)
