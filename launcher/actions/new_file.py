"""Makes a file that has no name until it is published, so that nothing can be left behind."""

import errno
import os
import tempfile
from collections.abc import Callable, Generator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple


class Draft(NamedTuple):
    descriptor: int
    publish: Callable[[], object]  # raises FileExistsError rather than replace a file


@contextmanager
def draft_of(target: Path) -> Generator[Draft]:
    try:
        descriptor = os.open(target.parent, os.O_TMPFILE | os.O_RDWR, 0o666)
    except (AttributeError, OSError):  # NFS, and systems other than Linux
        with hidden_draft_of(target) as draft:
            yield draft
        return

    def publish() -> None:
        folder = os.open(target.parent, os.O_PATH)
        try:  # only with a folder's descriptor does Python follow the link
            os.link(f"/proc/self/fd/{descriptor}", target.name, dst_dir_fd=folder)
        finally:
            os.close(folder)

    try:
        yield Draft(descriptor, publish)
    finally:
        os.close(descriptor)


@contextmanager
def hidden_draft_of(target: Path) -> Generator[Draft]:
    with tempfile.TemporaryDirectory(prefix=".trainmedic-", dir=target.parent) as folder:
        path = Path(folder, "draft")

        def publish() -> None:
            try:
                os.link(path, target)
            except OSError:  # it may be a file system without hard links
                if os.path.lexists(target):
                    raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST)) from None
                path.rename(target)

        with path.open("w+b") as file:
            yield Draft(file.fileno(), publish)
