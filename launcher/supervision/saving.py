"""Notices that a run is writing a checkpoint."""

import os
import time
from contextlib import suppress
from itertools import islice

import psutil

from ..monitoring.saved_steps import step_folders
from ..runs.record import Run
from .processes import members

_JUST_WRITTEN_SECONDS = 3


_MOST_FILES = 2000


_SAVED_ENDINGS = (".pt", ".pth", ".bin", ".safetensors", ".distcp", ".ckpt", ".pkl")


def is_saving(run: Run) -> bool:
    for process in members(run.folder, run.state.supervisor, [run.state.trainer]):
        with suppress(psutil.Error):
            files = psutil.Process(process.pid).open_files()
            if any(file.path.endswith(_SAVED_ENDINGS) and file.mode != "r" for file in files):
                return True
    with suppress(OSError):
        for folder in step_folders(run)[:1]:
            newest = max(
                os.lstat(path).st_mtime
                for path in (folder, *islice(folder.rglob("*"), _MOST_FILES))
            )
            return time.time() - newest < _JUST_WRITTEN_SECONDS
    return False
