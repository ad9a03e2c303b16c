"""Stores in notices.json the findings that were made unattended, and cannot be made again."""

from collections.abc import Sequence
from contextlib import suppress

from ...triage.core.errors import UserError
from ...triage.core.findings import Finding
from ...triage.core.secrets import Masker
from ..host.app_log import logged
from ..host.storage import read_record, write_record
from .record import Run

_FILE = "notices.json"


def notices(run: Run) -> list[Finding]:
    with suppress(UserError, KeyError, TypeError, ValueError):
        rows = read_record(run.folder / _FILE)["notices"]
        return [
            Finding(str(id), kind, severity, str(title), str(explanation), source="run")
            for id, kind, severity, title, explanation in rows
        ]
    return []


def add_notices(run: Run, findings: Sequence[Finding]) -> None:
    mask = Masker()
    rows = [
        (item.id, item.kind, item.severity, mask(item.title), mask(item.explanation))
        for item in (*notices(run), *findings)
    ]
    with logged(f"store the notices of {run.id}", OSError):
        if findings:
            write_record(run.folder / _FILE, {"notices": list(dict.fromkeys(rows))})
