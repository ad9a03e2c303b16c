"""Adds new runs all together or not at all, whenever the process that adds them dies.

A batch is filled in a folder under `new/`. One rename completes it, and from then on anybody may
move its runs to their places.
"""

import shutil
import tempfile
import time
from collections.abc import Generator
from contextlib import contextmanager, suppress
from pathlib import Path

from .store import RunStore

_COMPLETE = ".complete"
_ABANDONED_SECONDS = 24 * 3600


@contextmanager
def new_batch(store: RunStore) -> Generator[Path]:
    """Yields a folder in which to make each run's folder. Only `publish` keeps them."""
    parent = _batches(store)
    parent.mkdir(mode=0o700, exist_ok=True)
    store.folder.mkdir(mode=0o700, exist_ok=True)
    for other in parent.iterdir():
        with suppress(FileNotFoundError):
            if not other.suffix and time.time() - other.stat().st_mtime > _ABANDONED_SECONDS:
                shutil.rmtree(other, ignore_errors=True)
    batch = Path(tempfile.mkdtemp(dir=parent))
    try:
        yield batch
    finally:
        shutil.rmtree(batch, ignore_errors=True)


def publish(store: RunStore, batch: Path) -> None:
    """Adds the batch's runs. The caller holds the store's lock."""
    for folder in batch.iterdir():
        if (store.folder / folder.name).exists():
            raise FileExistsError(folder.name)
    _move_runs(store, batch.rename(batch.with_suffix(_COMPLETE)))


def finish_publishing(store: RunStore) -> None:
    """Adds the rest of any batch whose launcher died while it was adding them."""
    pattern = f"*{_COMPLETE}"
    if any(_batches(store).glob(pattern)):
        with store.locked():
            for batch in _batches(store).glob(pattern):
                _move_runs(store, batch)


def _move_runs(store: RunStore, batch: Path) -> None:
    for folder in sorted(batch.iterdir()):
        store.mark_live(folder.name)
        folder.rename(store.folder / folder.name)
    batch.rmdir()


def _batches(store: RunStore) -> Path:
    return store.folder.with_name("new")
