"""Finds the files in which a run's framework writes metrics."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ..checking.judge import Judge
from ..runs.processes import recorded_members
from ..runs.record import Run

_EVENTS = re.compile(r"events\.out\.tfevents\.(\d{9,11})\..*?(?:\.(\d+)\.\d+(?:\.v2)?)?")
_LINES = re.compile(r"result\.json|.*(?:log|metric|history|progress|scalar).*\.jsonl")
_SKIPPED = re.compile(r"\..*|site-packages|node_modules|wandb|(?:checkpoint|global_step)[-_]\d+")
_MOST_FOLDERS = 400
_DEEPEST = 4
_SLACK_SECONDS = 2


def metric_files(run: Run) -> Iterator[Path]:
    """Only what was written while it ran, and, among shared folders, not by another's process."""
    config, folder = Judge("command").config(run.settings), Path(run.settings.folder)
    names = "/".join(
        str(config.maybe(f"trainer.{key}_name") or "") for key in ("project", "experiment")
    ).strip("/")
    own = [
        run.output,
        config.variable("TENSORBOARD_DIR"),
        config.maybe("logging_dir"),
        names and f"tensorboard_log/{names}",
    ]
    tops = [folder / str(top) for top in own if top]
    start = run.started - _SLACK_SECONDS
    end = (run.state.ending.time if run.state.ending else time.time()) + _SLACK_SECONDS
    pids = {
        process.pid for process in (*recorded_members(run.folder), run.state.trainer) if process
    }
    named = [
        folder / name
        for name in (config.variable("VERL_FILE_LOGGER_PATH"), names and f"{names}.jsonl")
        if name
    ]
    for path in dict.fromkeys(
        [
            *named,
            *(path for top in (tops if run.output else [*tops, folder]) for path in _files(top)),
        ]
    ):
        with suppress(OSError):
            if events := _EVENTS.fullmatch(path.name):
                is_anothers = (
                    events[2]
                    and int(events[2]) not in pids
                    and not any(map(path.is_relative_to, tops))
                )
                if start <= int(events[1]) <= end and not is_anothers:
                    yield path
            elif (
                (path in named or _LINES.fullmatch(path.name))
                and path.is_file()
                and start <= path.stat().st_mtime <= end
            ):
                yield path


def _files(top: Path) -> Iterator[Path]:
    for parent, folders, files in islice(os.walk(top), _MOST_FOLDERS):
        is_deep = len(Path(parent).parts) - len(top.parts) >= _DEEPEST
        folders[:] = (
            []
            if is_deep
            else sorted((name for name in folders if not _SKIPPED.fullmatch(name)), reverse=True)
        )
        yield from (
            Path(parent, name)
            for name in sorted(files)
            if "tfevents" in name or name.endswith(("json", "jsonl"))
        )
