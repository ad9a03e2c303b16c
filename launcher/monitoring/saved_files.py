"""Finds the checkpoints of the user's own program, which are often single files."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ...triage.checkpoints.formats import has_checkpoint_name
from ...triage.checkpoints.inspection import step_number
from ..runs.record import Run
from .own_files import OwnFiles

_MAY_HOLD_A_STEP = re.compile(r"(?i)\d|last|latest|best|ckpt|checkpoint|snapshot|state")
_SKIPPED = re.compile(r"\..*|site-packages|node_modules|wandb|__pycache__|venv")
_MOST_FOLDERS = 600
_DEEPEST = 8


def own_checkpoints(run: Run) -> list[Path]:
    """Returns the files and step folders that the run wrote, the newest first."""
    folder = Path(run.settings.folder)
    places = run.metric_places.folders if run.metric_places else ()
    tops = [folder / name for name in (run.output, *places) if name]
    own = OwnFiles(run)
    # Hydra may have changed the working folder, and a script may ignore its output option.
    for searched in (tops, [folder]):
        found = dict.fromkeys(path for top in searched for path in _candidates(top, run.started))
        if paths := list(filter(own.includes, found)):
            return sorted(paths, key=_changed, reverse=True)
    return []


def _candidates(top: Path, since: float) -> Iterator[Path]:
    for parent, folders, files in islice(os.walk(top), _MOST_FOLDERS):
        paths = [Path(parent, name) for name in folders if not _SKIPPED.fullmatch(name)]
        steps = [path for path in paths if step_number(path) is not None]
        yield from steps
        is_deep = len(Path(parent).parts) - len(top.parts) >= _DEEPEST
        others = sorted(set(paths).difference(steps), key=_changed, reverse=True)
        folders[:] = [] if is_deep else [path.name for path in others]
        if _changed(Path(parent)) >= since - 1 or len(files) < _MOST_FOLDERS:
            names = (name for name in files if has_checkpoint_name(name))
            yield from (Path(parent, name) for name in names if _MAY_HOLD_A_STEP.search(name))


def _changed(path: Path) -> float:
    with suppress(OSError):
        return path.stat().st_mtime
    return 0
