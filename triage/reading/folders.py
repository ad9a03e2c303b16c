"""Reads a folder of logs: a file per rank, or a Ray session's."""

import os
import re
from contextlib import suppress
from pathlib import Path

from ..core.errors import UserError
from .archives import ENDINGS, PackedLog
from .files import Excerpt, HasAnchors, read_file

_LOG_NAME = re.compile(
    r"(?:.*\.(?:log|err|out|txt)(?:\.\d+)?|std(?:out|err)|log|.*\.[eo]\d+)"
    rf"(?:\.(?:gz|{'|'.join(ENDINGS)}))*"
)
# Ray's helpers complain in every session, and a tokenizer's text files are not logs.
_BESIDE_THE_POINT = re.compile(
    r"dashboard|debug_state|log_monitor|event_|export_|(?:merges|vocab|requirements)\.txt"
)
_DEEPEST = 5
_MOST_FILES = 2000


def read_path(path: Path, catalogue: HasAnchors | None = None) -> list[Excerpt]:
    return read_folder(path, catalogue) if os.path.isdir(path) else [read_file(path, catalogue)]  # noqa: PTH112 (never raises)


def read_folder(folder: Path, catalogue: HasAnchors | None = None) -> list[Excerpt]:
    """Returns the logs in the order in which they ended: the first to fail stops writing first."""
    excerpts: list[Excerpt] = []
    packed: list[str] = []
    for _, path in _log_files(folder):
        try:
            excerpts.append(read_file(path, catalogue)._replace(file=str(path)))
        except PackedLog as error:
            packed.append(str(error))
        except UserError:  # empty, binary, or gone meanwhile
            continue
    if packed and not excerpts:
        raise UserError(packed[0])
    if not excerpts:
        raise UserError(f"{folder} holds no log: no readable .log, .err, .out or .txt file.")
    return [excerpts[0]._replace(unread=tuple(packed)), *excerpts[1:]]


def _log_files(folder: Path) -> list[tuple[int, Path]]:
    found: list[tuple[int, Path]] = []
    for parent, subfolders, names in os.walk(folder):
        if len(Path(parent).relative_to(folder).parts) >= _DEEPEST:
            subfolders.clear()
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        for name in names:
            path = Path(parent, name)
            with suppress(OSError):
                is_log = _LOG_NAME.fullmatch(name) and not _BESIDE_THE_POINT.match(name)
                if is_log and path.is_file():
                    found.append((path.stat().st_mtime_ns, path))
        if len(found) > _MOST_FILES:
            raise UserError(f"{folder} holds over {_MOST_FILES:,} logs. Choose one run's folder.")
    return sorted(found)
