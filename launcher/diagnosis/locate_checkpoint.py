"""Finds the file behind a refused load, which torch's message does not name."""

import os
import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from ...triage.checkpoints.checkpoint_file import CheckpointFile, inspect_file
from ...triage.checkpoints.formats import has_checkpoint_name
from ...triage.checkpoints.inspection import inspect, step_number
from ...triage.core.errors import UserError
from ...triage.parsing.log import Log
from ..checks.allow_list import read_on_resume
from ..frameworks.resolver import resolve
from ..host.small_files import exists
from ..outputs.checkpoints import output_folder, resume_source
from ..settings import Settings

_PATH = re.compile(r"[\w./@+-]{1,400}")
_LAST_LINES = 300
_MOST_FOLDERS = 500
_MOST_TRIED = 50


def locate(
    settings: Settings, log: Log, line: int, is_suspect: Callable[[CheckpointFile], bool]
) -> list[CheckpointFile]:
    """Returns the likeliest suspect, if any, and then the files that the same resume would read."""
    for path in islice(_candidates(settings, log, line), _MOST_TRIED):
        files = _files_at(path)
        if suspect := next(filter(is_suspect, files), None):
            if path == suspect.path and step_number(path.parent) is not None:
                files = _files_at(path.parent)
            return [suspect, *(file for file in files if file.path != suspect.path)]
    return []


def _files_at(path: Path) -> list[CheckpointFile]:
    try:
        return read_on_resume(inspect(path).files) if path.is_dir() else [inspect_file(path)]
    except (UserError, OSError):
        return []


def _candidates(settings: Settings, log: Log, line: int) -> Iterator[Path]:
    config = resolve(settings)
    if source := resume_source(config):
        yield source.path
    before = [item.text for item in log.lines if item.number <= line][-_LAST_LINES:]
    texts = [*reversed(before), *settings.command]
    words = [word.rstrip(".") for text in texts for word in _PATH.findall(text[:4000])]
    words += [word.rpartition("=")[2] for word in settings.command]  # these may hold spaces
    for word in dict.fromkeys(words):
        path = Path(settings.folder, word)
        is_likely = has_checkpoint_name(word) or step_number(path) is not None
        if is_likely and exists(path):
            yield path
    for folder in filter(None, [output_folder(config), Path(settings.folder)]):
        yield from _newest_first(folder)


def _newest_first(top: Path) -> list[Path]:
    """Lists the checkpoints in a folder, for a program that has the path in its own code."""
    found: list[tuple[float, Path]] = []
    for parent, subfolders, names in islice(os.walk(top), _MOST_FOLDERS):
        subfolders[:] = [name for name in subfolders if not name.startswith((".", "site-packages"))]
        for path in (Path(parent, name) for name in names if has_checkpoint_name(name)):
            if os.path.isfile(path):  # noqa: PTH113 (never raises)
                found.append((path.stat().st_mtime, path))
    return [path for _, path in sorted(found, reverse=True)]
