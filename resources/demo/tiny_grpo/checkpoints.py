"""Finds checkpoint folders, and makes them appear complete or not at all."""

import itertools
import os
import re
import shutil
import uuid
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

MODEL = "model.pt"
OPTIMIZER = "optimizer.pt"
RNG_STATE = "rng_state.pth"
FILES = (MODEL, OPTIMIZER, RNG_STATE)


def folder_for(output_dir: Path, step: int) -> Path:
    return output_dir / f"global_step_{step}"


def newest_step(output_dir: Path) -> int:
    """Returns the step of the newest complete checkpoint, or 0."""
    complete = (
        step
        for step in _steps(output_dir)
        if all((folder_for(output_dir, step) / name).is_file() for name in FILES)
    )
    return max(complete, default=0)


def set_aside_from(output_dir: Path, step: int) -> Path | None:
    """Moves away what an earlier run left at this step or later, and says where to.

    Left in place, it would block the save or be taken for this run's newest checkpoint.
    """
    stale = [folder_for(output_dir, other) for other in _steps(output_dir) if other >= step]
    if not stale:
        return None
    shelves = (output_dir / f"superseded_{number}" for number in itertools.count(1))
    shelf = next(path for path in shelves if not os.path.lexists(path))
    shelf.mkdir()
    for folder in stale:
        folder.rename(shelf / folder.name)
    return shelf


@contextmanager
def writing(folder: Path) -> Generator[Path]:
    """Gives a hidden folder to fill, which takes the checkpoint's name once it is on disk."""
    staging = folder.with_name(f".partial_{uuid.uuid4().hex}")
    staging.mkdir(parents=True)
    try:
        yield staging
        for path in staging.iterdir():
            with path.open("r+b") as file:
                os.fsync(file.fileno())
        staging.rename(folder)
    except BaseException:
        shutil.rmtree(staging, ignore_errors=True)
        raise


def _steps(output_dir: Path) -> list[int]:
    matches = (
        re.fullmatch(r"global_step_([1-9][0-9]*)", path.name)
        for path in output_dir.glob("global_step_*")
    )
    return [int(match[1]) for match in matches if match]
