"""notices.json: findings that were made while nobody was looking, and cannot be made again."""

from collections.abc import Sequence
from contextlib import suppress

from ...triage.errors import UserError
from ...triage.findings import Finding
from ...triage.secrets import Masker
from ..storage import read_record, write_record
from .record import Run

_FILE = "notices.json"


def notices(run: Run) -> list[Finding]:
    with suppress(UserError, KeyError, TypeError):
        return [Finding(*map(str, item)) for item in read_record(run.folder / _FILE)["notices"]]  # pyright: ignore[reportArgumentType]
    return []


def add_notices(run: Run, findings: Sequence[Finding]) -> None:
    mask = Masker()
    rows = [
        (item.id, item.kind, item.severity, mask(item.title), mask(item.explanation))
        for item in (*notices(run), *findings)
    ]
    with suppress(OSError):
        if findings:
            write_record(run.folder / _FILE, {"notices": list(dict.fromkeys(rows))})
