"""Keeps copies of a run's metric files in its own folder.

EasyR1 and verl empty their metric file at each start, and users delete output folders.
"""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ....triage.core.errors import UserError
from ...host.app_log import logged, logger
from ...host.storage import read_record, write_record
from ...runs.record import Run
from .file_search import written_files

_INDEX_FILE = "metrics.json"
_LARGEST_COPY = 1 << 30  # of all of a run's files together


def kept_files(run: Run) -> list[Path] | None:
    """Returns the files to read an ended run's metrics from, or None before they are kept."""
    with suppress(UserError, KeyError, TypeError):
        return [run.folder / name for name in read_record(run.folder / _INDEX_FILE)["files"]]
    return None


def keep_metrics(run: Run) -> None:
    """Copies the files, once. One that does not fit is listed where it is."""
    if run.state.is_queued or kept_files(run) is not None:
        return
    names: list[str] = []
    room = _LARGEST_COPY
    for number, path in enumerate(written_files(run)):
        copy, name = run.folder / f"metrics-{number}-{path.name}", str(path)
        try:
            if (size := path.stat().st_size) <= room:
                shutil.copyfile(path, copy)
                room, name = room - size, copy.name
        except OSError as error:
            logger().warning("Could not keep a copy of %s: %s", path, error)
            with suppress(OSError):
                copy.unlink()
        names.append(name)
    with logged(f"list the metric files of {run.id}", OSError):
        write_record(run.folder / _INDEX_FILE, {"files": names})


def keep_metrics_of_predecessors(run: Run, runs: Iterable[Run]) -> None:
    """Keeps what this run could overwrite, where no supervisor did. `runs` are newest first."""
    ended = [other for other in runs if not other.is_live and not other.state.is_queued]
    parent = [other for other in ended if other.id == run.parent]
    same_output = [other for other in ended if run.output and other.output == run.output]
    same_folder = [other for other in ended if other.settings.folder == run.settings.folder]
    for other in (*parent, *same_output[:1], *same_folder[:1]):
        keep_metrics(other)
