"""Reads, lists and deletes the folders of overlays. An overlay never changes once it is there."""

import shutil
import tempfile
import time
from collections.abc import Generator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from ....triage.core.errors import UserError
from ..storage import home, home_path, read_record, write_record

_OVERLAYS = "overlays"
_RECORD = "overlay.json"
_ABANDONED_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Overlay:
    python: str  # the interpreter that it was installed for
    environment: str  # what tells that interpreter's environment from others
    requirements: tuple[str, ...]  # that it meets, each with its exact version
    versions: Mapping[str, str]  # of all that it holds
    created: float
    size: int

    def save(self, folder: Path) -> None:
        write_record(folder / _RECORD, asdict(self))

    @staticmethod
    def load(folder: Path) -> "Overlay":
        if folder.parent != overlays_folder():
            raise UserError(f"{folder} is not one of Trainmedic's overlays.")
        record = read_record(folder / _RECORD)
        try:
            return Overlay(
                str(record["python"]),
                str(record["environment"]),
                tuple(map(str, record["requirements"])),
                {str(name): str(version) for name, version in record["versions"].items()},
                float(record["created"]),
                int(record["size"]),
            )
        except (KeyError, TypeError, ValueError, AttributeError):
            raise UserError(f"{folder / _RECORD} is damaged.") from None


def overlays_folder() -> Path:
    return home_path() / _OVERLAYS


def overlay_folders() -> list[Path]:
    return [folder for folder in overlays_folder().glob("[!.]*") if folder.is_dir()]


@contextmanager
def scratch_folder() -> Generator[Path]:
    """Yields a hidden folder beside the overlays, so that no reader meets half of one."""
    parent = home() / _OVERLAYS
    parent.mkdir(mode=0o700, exist_ok=True)
    for old in parent.glob(".*"):  # left by a process that was killed
        with suppress(OSError):
            if time.time() - old.stat().st_mtime > _ABANDONED_SECONDS:
                shutil.rmtree(old)
    with tempfile.TemporaryDirectory(prefix=".", dir=parent, ignore_cleanup_errors=True) as name:
        yield Path(name)
